-- The client's initial window is a factor without a fixed default, so store.derive fills it.

alter table store.configurations
    add client_initcwnd integer;
