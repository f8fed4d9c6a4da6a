-- A page's times by the client's clock. Older run folders leave them NULL.
alter table store.handshakes
    add ttfb_ns bigint check (ttfb_ns >= 0),  -- The client's own time from connect to the response's first byte.
    add ttlb_ns bigint check (ttlb_ns >= 0);  -- The client's own time from connect to the response's last byte.
