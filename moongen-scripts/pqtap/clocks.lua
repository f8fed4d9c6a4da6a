-- Compares clocks. A clock is a function that returns int64 nanoseconds.

local TRIES = 25
-- Ten times what Ethernet allows a NIC's oscillator.
local MAX_RATE_ERROR = 1e-3

local clocks = { MAX_RATE_ERROR = MAX_RATE_ERROR }

--- How far `clock` is ahead of `reference`: its own time `at`, the `offset`, and the largest `error`.
function clocks.compare(clock, reference)
	local best
	for _ = 1, TRIES do
		local before, at, after = reference(), clock(), reference()
		local half = (after - before + 1) / 2
		if not best or half < best.error then
			best = { at = at, offset = at - (before + half), error = half }
		end
	end
	return best
end

--- Between two comparisons: the reference's `elapsed` time, what the clock `gained`, and the largest `error`.
function clocks.pace(first, last)
	local gained = tonumber(last.offset - first.offset)
	local elapsed = tonumber(last.at - first.at) - gained
	return { elapsed = elapsed, gained = gained, error = tonumber(first.error + last.error) }
end

return clocks
