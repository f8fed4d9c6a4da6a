-- Only a web chain has SCTs, so this factor has no fixed default, and store.derive fills it.

alter table store.configurations add column if not exists scts text;

alter table store.configurations alter scts drop expression if exists;
