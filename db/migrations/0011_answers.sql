-- A page's times by the client's clock. Older run folders leave them NULL.
alter table store.handshakes
    add ttfb_ns bigint check (ttfb_ns >= 0),  -- The client's own time from connect to the response's first byte.
    add ttlb_ns bigint check (ttlb_ns >= 0);  -- The client's own time from connect to the response's last byte.

alter table store.summaries
    add ttfb_ms double precision,  -- Median of the client's own time from connect to the response's first byte.
    add ttlb_ms double precision;  -- Median of the client's own time from connect to the response's last byte.

update store.summaries set ttfb_ms = 'Infinity', ttlb_ms = 'Infinity'
where handshakes = 0 and client_ms = 'Infinity' and last_byte_ms = 'Infinity';

-- The cache of percentiles gets a new layout. Its column and its function are renamed, since a view still rests on them.
truncate store.tails;

alter table store.tails rename p95_ms to ms;

comment on column store.tails.ms is 'As store.tails_ms gives them.';

do $$ begin
    if to_regproc('store.p95_ms') is not null then
        alter function store.p95_ms rename to tails_ms;
    end if;
end $$;

-- How a baseline may differ in each factor, from model/pqtap_model/baselines.py. Each upgrade fills it anew.
create table store.baseline_rules (
    place integer primary key,  -- The order in which the factors are tried, after a classical algorithm.
    factor text not null,  -- The factor in which the baseline differs.
    preferred jsonb not null,  -- The baseline's value is the first of these that the campaign has, or else the first in its plan.
    followers text[] not null,  -- The factors that pqtap sets along with this one.
    loose text not null,  -- A regular expression for the conditions that change along with it.
    is_algorithm boolean not null  -- It is kem or sig.
);
