-- What only a run under load has.
alter table store.handshakes
    add due_ns bigint,  -- Under load, the connection's intended start, from the start of the run.
    add late_ns bigint,  -- How long after its intended start the client began it.
    add since_due_ns bigint;  -- From the intended start to the end of the client's handshake.

alter table store.runs
    add under_load boolean generated always as (coalesce(jsonb_typeof(manifest -> 'load') = 'object', false)) stored;  -- Its connections started on a schedule.
