-- A program as the client starts anew, or is reset, for each connection. That is most of its rate and its CPU time.
-- The kernel keeps no CPU time of the children of a server that ignores SIGCHLD, as its runs warn.
alter table store.runs
    add usage jsonb generated always as (  -- By side: what its process reported, without a CPU time that is not that of the handshakes.
        case
            when manifest ->> 'warnings' like '% ignores SIGCHLD, %'
            then (manifest -> 'usage') #- '{server,cpu_user_ns}' #- '{server,cpu_system_ns}' else manifest -> 'usage'
        end || case
            when manifest #>> '{hosts,client,peer}' <> 'pqtap''s endpoint' and manifest -> 'usage' ? 'client'
            then jsonb_set('{}', '{client}', (manifest #> '{usage,client}') - '{cpu_user_ns,cpu_system_ns}'::text[]) else '{}'
        end
    ) stored,
    add open_ns bigint generated always as (  -- The times of its connections, added up. NULL with a program as the client, and if they overlapped before release 0.3.
        case when coalesce(manifest #>> '{hosts,client,peer}' = 'pqtap''s endpoint', true) then
            coalesce((manifest ->> 'open_ns')::bigint, case when overlap = 1 then measured_ns end)
        end
    ) stored;

delete from store.night_values v using store.night_configurations c
where c.night_key = v.night_key and measure in ('client_cpu', 'server_cpu') and not exists (
    select from store.runs r where r.pool = c.pool and usage -> split_part(measure, '_', 1) ? 'cpu_user_ns'
);
