alter table store.summaries
    add client_sum_ns bigint;  -- The sum of the client's times; NULL unless every handshake completed and has one.

update store.summaries s set client_sum_ns = (
    select case when every(status = 'complete' and client_ns is not null) then sum(client_ns) end
    from store.handshakes h where h.run_key = s.run_key and not warmup
);

alter table store.embedded
    add auth text not null default 'mutual' check (auth in ('server', 'mutual'));  -- Who showed a certificate: the server, or both.
