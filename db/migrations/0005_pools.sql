-- What tells apart the runs of one configuration, and what the views need of flights and links.
-- Each upgrade fills the link's columns anew, and those that `store.derive` writes.

alter table store.configurations
    add link_jitter_ns bigint,  -- The link's planned jitter, in the worse direction.
    add open_ended boolean not null default false;  -- An import, or no handshakes: a factor that is added later is unknown, not at its default.

update store.configurations set open_ended = true
where configuration in (select configuration from store.runs where kind <> 'handshakes' or imported_from is not null);

alter table store.runs
    add conditions jsonb,  -- By name, what else must be equal for runs to be pooled: timestamp source, emulator, versions, kernel, CPU and method.
    add pool uuid;  -- A hash of configuration and conditions: all that makes runs comparable. Join views on it.

create index on store.runs (pool);

alter table store.summaries
    add connect_ms double precision,  -- Median time from the connection's first packet to the client's Finished.
    add flight_round_trips double precision,  -- The median of the handshakes' round_trips; a timeout ranks as infinite.
    add timed_round_trips integer,  -- For a run without flights: whole round-trip times in total_ms, where computing cannot explain one.
    add classical_fallback boolean;  -- A side that prefers a post-quantum group got a classical one; NULL for an import that cannot tell.

update store.summaries s set classical_fallback = r.classical_fallback
from store.runs r
where r.run_key = s.run_key and (r.imported_from is null or r.classical_fallback);
