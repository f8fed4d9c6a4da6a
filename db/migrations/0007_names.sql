-- What a ClientHello names, which older run folders leave NULL, and the spellings of db/spelling.sql.

alter table store.handshakes
    add server_name text,  -- The server name in the first ClientHello, in lower case.
    add key_share_groups text;  -- The groups of the first ClientHello's key shares, joined by colons, without GREASE.

-- What people may type for a name or a unit. Each upgrade fills it anew.
create table store.spellings (
    kind text not null,  -- kem, sig, link, keyword, or the quantity that a unit measures.
    typed text not null,  -- In lower case; an algorithm without punctuation, or # and its code point.
    spelled text not null,  -- As results have it.
    size numeric,  -- Of a unit, in the smallest one.
    primary key (kind, typed)
);
