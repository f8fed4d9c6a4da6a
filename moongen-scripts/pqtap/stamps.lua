-- Sources of time stamps. `source.stamp(buf, now)` returns the time on the source's own `clock` (nil for a
-- frame without a believable stamp), the frame and its size; `now` is the host's time at the fetch.

local ffi = require "ffi"
local clocks = require "pqtap.clocks"
local system = require "pqtap.system"

-- A frame is stamped before it is fetched, and may wait in the ring while the disk stalls.
local MAX_AHEAD_NS, MAX_WAIT_NS = 1e6, 5e9

local stamps = {}

--- The moment at which the script fetched the frame.
function stamps.software()
	return {
		clock = system.now,
		start = { offset = 0LL },
		stamp = function(buf, now)
			return now, buf:getData(), buf:getSize()
		end,
		keep_up = function() end,
		check_pace = function() end,
	}
end

--- The NIC's stamps. Its clock must be running, and must not be set again.
function stamps.hardware(dev, family)
	local function clock()
		return ffi.cast("int64_t", dev:readTime())
	end
	local start = clocks.compare(clock, system.now)
	local previous = -1LL

	local function stamp(buf, now)
		local time, frame, size = family.decode(buf)
		if not time then
			return nil
		end
		local expected = now + start.offset
		if family.period then
			time = time + (expected - time + family.period / 2) / family.period * family.period
		end
		local drift = tonumber(expected - start.at) * clocks.MAX_RATE_ERROR
		local waited = tonumber(expected - time)
		if time <= previous or waited < -MAX_AHEAD_NS - drift or waited > MAX_WAIT_NS + drift then
			return nil
		end
		previous = time
		return time, frame, size
	end

	-- DPDK counts the turns of a short counter only if it is read at least once in each.
	local read_at = system.now()
	local function keep_up(now)
		if family.period and now - read_at > family.period / 4 then
			read_at = now
			clock()
		end
	end

	local function check_pace()
		local pace = clocks.pace(start, clocks.compare(clock, system.now))
		if math.abs(pace.gained) > pace.elapsed * clocks.MAX_RATE_ERROR + pace.error then
			local message = "The clock of port %d runs at %.4f times the host's speed, so its stamps are wrong. "
				.. 'Try capture = "kernel", or another NIC.'
			error(message:format(dev.id, 1 + pace.gained / pace.elapsed), 0)
		end
		return pace
	end

	return { clock = clock, start = start, stamp = stamp, keep_up = keep_up, check_pace = check_pace }
end

return stamps
