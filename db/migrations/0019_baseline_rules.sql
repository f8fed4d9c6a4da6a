-- All that the view `cost` needs to know of a factor. Each upgrade fills these anew.
alter table store.baseline_rules
    add has_cost boolean,  -- If not, a baseline has the same value.
    add is_circumstance boolean,  -- People compare under it rather than across it.
    add of_algorithms boolean;  -- It is an algorithm, or goes with one.
