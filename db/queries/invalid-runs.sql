-- Which runs do not count, and why?
select campaign, testbed, kem, sig, link, round, invalid_reason, run, modelled
from runs
where not valid
order by started_at, run;
