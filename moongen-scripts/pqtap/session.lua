-- One capture from start to end. A single task polls both ports, so it needs one core, and no error is lost
-- in another task.

local device = require "device"
local libmoon = require "libmoon"
local clocks = require "pqtap.clocks"
local nics = require "pqtap.nics"
local Port = require "pqtap.port"
local stamps = require "pqtap.stamps"
local system = require "pqtap.system"

local STDIN_INTERVAL_NS = 5e6

local function say(format, ...)
	io.stdout:write("\n", format:format(...), "\n") -- DPDK may have left a line unfinished.
	io.stdout:flush()
end

local function digits(number)
	return tostring(number + 0LL):match("%-?%d+")
end

local function wait_for_links(up, down)
	device.waitForLinks(up.dev, down.dev)
	for _, port in ipairs { up, down } do
		if not port.dev:getLinkStatus().status then
			error(("Port %d has no link. Check its fiber, and that both hosts send light."):format(port.dev.id), 0)
		end
	end
end

local function start_hardware_stamps(up, down)
	-- Enabling resets a port's clock, so both come before the sync.
	up.dev:enableRxTimestampsAllPackets(up.queue)
	down.dev:enableRxTimestampsAllPackets(down.queue)
	if up.family == down.family and up.family.can_sync then
		require("timestamping").syncClocks(up.dev, down.dev)
	end
	up.dev:clearTimestamps()
	down.dev:clearTimestamps()
	return stamps.hardware(up.dev, up.family), stamps.hardware(down.dev, down.family)
end

-- A sync corrects the offset once and the drift never, so `pqtap-wire merge` corrects with two measurements.
local function correction(down, before, after)
	local uncertainty = math.max(tonumber(before.error), tonumber(after.error))
	local apart = math.max(math.abs(tonumber(before.offset)), math.abs(tonumber(after.offset)))
	if not down.family or down.family.one_clock_per_card and apart <= uncertainty then
		return ""
	end
	local json = '{"capture":1,"t0_ns":%s,"offset0_ns":%s,"t1_ns":%s,"offset1_ns":%s,"uncertainty_ns":%s}'
	local t0, t1 = digits(down.epoch + before.at), digits(down.epoch + after.at)
	return json:format(t0, digits(before.offset), t1, digits(after.offset), digits(uncertainty))
end

-- Returns the longest pause between looks that ended with frames: the worst error of a software stamp.
local function record(up, down)
	local looked, longest, stdin_due = system.now(), 0, 0
	while libmoon.running() do
		local frames, now = up:poll() + down:poll(), system.now()
		if frames > 0 then
			longest = math.max(longest, tonumber(now - looked))
		end
		looked = now
		if now >= stdin_due then
			if system.stdin_closed() then
				break
			end
			up.source.keep_up(now)
			down.source.keep_up(now)
			stdin_due = now + STDIN_INTERVAL_NS
		end
	end
	return longest
end

local function counters(port)
	local json = '{"port":%d,"driver":"%s","packets":%d,"dropped":%d,"unstamped":%d}'
	return json:format(port.dev.id, port.dev:getDriverName(), port.packets, port.dropped, port.unstamped)
end

local function pace(port)
	local json, found = '{"elapsed_ns":%s,"gained_ns":%s,"uncertainty_ns":%s}', port.pace
	return found and json:format(digits(found.elapsed), digits(found.gained), digits(found.error)) or "null"
end

local session = {}

--- Capture with `kind` of stamps from `wanted`: two tables of `id` and `path`, client to server first.
function session.run(kind, wanted)
	local hardware = kind == "hardware"
	if not hardware and kind ~= "software" then
		error(("Stamps are hardware or software, not '%s'."):format(kind), 0)
	end
	local up, down = Port.open(wanted[1].id, wanted[1].path), Port.open(wanted[2].id, wanted[2].path)
	if hardware then
		up.family, down.family = nics.family(up.dev), nics.family(down.dev)
	end
	wait_for_links(up, down)

	local up_source, down_source = stamps.software(), stamps.software()
	if hardware then
		up_source, down_source = start_hardware_stamps(up, down)
	end
	-- NIC clocks start near zero. One epoch for both ports, or the host's reading error would come between them.
	local epoch = system.date() - system.now() - up_source.start.offset
	up:begin(up_source, epoch)
	down:begin(down_source, epoch)
	local before = clocks.compare(down_source.clock, up_source.clock)
	say('{"event":"ready"}')

	local longest_pause = record(up, down)

	for _, port in ipairs { up, down } do
		port:finish()
		port.pace = port.source.check_pace()
	end
	local after = clocks.compare(down_source.clock, up_source.clock)
	local json = '{"event":"done","ports":[%s,%s],"corrections":[%s],"pace":%s,"longest_pause_ns":%s}'
	say(json, counters(up), counters(down), correction(down, before, after), pace(up), digits(longest_pause))
end

return session
