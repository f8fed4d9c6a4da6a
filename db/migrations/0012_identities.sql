-- A campaign is known by its identity. Each upgrade gives namesakes their own names and configurations.

alter table store.folders
    add home text not null default '',  -- A hash of what the campaign's folder said of its runs.
    add identity text,  -- A hash of the campaign's first name, and of its time of creation or else its anchor.
    add first_name text,  -- The name that the campaign began with, which its runs record.
    add campaign_created_at timestamptz,  -- When the campaign was created, by the run or by the plan beside it.
    add anchor uuid,  -- For want of that time, a run that lay beside it.
    add name text,  -- What the folder calls the campaign.
    add renamed_at timestamptz,  -- When it got that name; NULL for the first.
    add own boolean,  -- The run was made in its results folder, and is no copy from another.
    add settled boolean not null default false;  -- store.campaigns has taken this row into account.

-- As `Identity.key` computes it.
update store.folders f
set (identity, first_name, campaign_created_at, name, own) = (
    left(encode(sha256(
        convert_to(c.campaign, 'UTF8') || '\x00'::bytea || convert_to(coalesce(
            replace(to_char(r.campaign_created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '.000000', '')
                || '+00:00',
            'None'
        ), 'UTF8') || '\x00'::bytea
    ), 'hex'), 16),
    c.campaign, r.campaign_created_at, c.campaign, f.folder !~ '^imported/[^/]+/runs/'
)
from store.runs r join store.configurations c using (configuration)
where r.run_key = f.run_key;

alter table store.folders drop constraint folders_pkey, add primary key (folder, modified_ns, home);
create index on store.folders (run_key) where not settled;

-- What the views call each campaign. It follows from store.folders. Identities that share a run are one campaign.
create table store.campaigns (
    identity text primary key,
    first_name text not null,
    campaign_created_at timestamptz,
    name text not null,  -- What its owner calls it. Namesakes share this.
    campaign text not null,  -- What the views call it: the name, with a suffix if it has a namesake.
    own boolean not null
);

alter table store.exclusions
    add own_campaigns text[];  -- The identities that have its campaign's name in the results folder that holds it.

-- An import's fallbacks count whether or not the handshake was completed.
update store.summaries s set classical_fallback = r.classical_fallback or (
    select case when bool_or(h.classical_fallback) then true when every(h.classical_fallback is not null) then false end
    from store.handshakes h where h.run_key = s.run_key and not warmup
)
from store.runs r
where r.run_key = s.run_key and r.imported_from is not null;
