-- An exclusion names the campaigns and runs that it meant, so that it spares others of the same name.

alter table store.exclusions
    add campaigns jsonb,  -- Only the measured runs of these campaigns, each with testbed and created_at, besides only_runs.
    add only_runs uuid[],  -- Only these runs and those that supersede them, besides campaigns.
    add taken_from text;  -- The exclusion of another results folder that this one carries over.

alter table store.runs
    add campaign_created_at timestamptz;  -- Tells apart campaigns of one name; NULL for imports and older runs.

update store.runs set campaign_created_at = (manifest ->> 'campaign_created_at')::timestamptz
where manifest ->> 'campaign_created_at' is not null;
