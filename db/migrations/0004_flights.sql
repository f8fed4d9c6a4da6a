-- What the dissector tells from a connection's flights and hellos. Older run folders leave these NULL.
alter table store.handshakes
    add t_start_ns bigint,  -- First sight of the connection's first packet.
    add connect_ns bigint,  -- From the connection's first packet to the client's Finished.
    add round_trips integer,  -- How often the handshake waited for the peer, from ClientHello to Finished; NULL where the capture cannot tell.
    add classical_fallback boolean;  -- The client offered a post-quantum group, and a classical one was chosen.
