-- What only QUIC has. It is NULL over TCP.
alter table store.handshakes
    add quic_retry boolean,  -- The server sent Retry, and the client followed it.
    add amplification_waits integer,  -- Of round_trips, those for which the server waited at QUIC's amplification limit.
    add window_waits integer;  -- Of round_trips, those for which a side waited at QUIC's congestion window.

alter table store.summaries
    add amplification_waits integer,  -- The median of the handshakes' waits at QUIC's amplification limit.
    add window_waits integer;  -- The median of the handshakes' waits at QUIC's congestion window.

-- Until now, an import read only TCP.
update store.configurations set factors = factors || '{"transport": "tcp"}'
where configuration in (select configuration from store.runs where imported_from is not null);
