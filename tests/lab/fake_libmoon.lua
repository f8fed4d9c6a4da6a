-- Runs capture.lua on two constructed NICs, in simulated time: luajit fake_libmoon.lua SCENARIO ARGUMENT...
--
-- SCENARIO is a Lua table: `nic` (a key of NICS), `frames` (each with `port`, `at` in nanoseconds after the
-- start, `data`, and perhaps `stamp` = the NIC's raw bytes or `lost` = true), and optionally `ports`, `dark`,
-- `ahead` and `rate` (of port 1's clock) and `stale` (a frame that waits in each ring from before).

local ffi = require "ffi"
local system = require "pqtap.system"

local scenario = assert(loadstring("return " .. arg[1]))()
local DATE, MINUTE = 1800000000000000000LL, 60000000000LL
local now, began, calls = 7000000000LL, nil, {}

local function pack(type, ...)
	local values = ffi.new(type .. "[?]", select("#", ...), { ... })
	return ffi.string(values, ffi.sizeof(values))
end

local function trailer(data, time, raw)
	return data .. (raw or pack("uint32_t", time % 1000000000, time / 1000000000))
end

local function prefix(data, time, raw)
	return pack("int64_t", 0) .. (raw or pack("int64_t", time % 2 ^ 40)) .. data
end

local function plain(data)
	return data
end

local NICS = {
	x552 = { driver = "net_ixgbe", pci = 0x808615AC, wrap = trailer },
	["82580"] = { driver = "net_e1000_igb", pci = 0x8086150F, wrap = prefix, period = 2 ^ 40 },
	e810 = { driver = "net_ice", pci = 0x80861593, wrap = plain, in_field = true, clock = DATE },
	["82599"] = { driver = "net_ixgbe", pci = 0x808610FB, wrap = plain },
}
local nic, devices = NICS[scenario.nic], {}

local function buffer(bytes, time)
	return {
		time = time,
		getSize = function() return #bytes end,
		getData = function() return ffi.cast("void *", bytes) end,
	}
end

local function new_device(id)
	local dev = { id = id, ring = { scenario.stale and buffer(scenario.stale) }, arrived = 0, counted = 0 }
	dev.embeddedTimestampInPacket = nic.in_field
	function dev.clock()
		local own = now - dev.reset
		if id == 1 then
			own = own + tonumber(own) * ((scenario.rate or 1) - 1) + (scenario.ahead or 0)
		end
		return own + (nic.clock or 0)
	end
	function dev.readTime()
		now = now + 512
		if not nic.period then
			return tonumber(dev.clock())
		end
		-- As DPDK does it: add what the counter has advanced since it was last read.
		dev.counted = dev.counted + (tonumber(dev.clock()) - dev.counted) % nic.period
		return dev.counted
	end
	function dev.enableRxTimestampsAllPackets()
		calls[#calls + 1] = "enable" .. id
		dev.reset = nic.in_field and 7000000000LL or now - 123456 * id
	end
	function dev.clearTimestamps() calls[#calls + 1] = "clear" .. id end
	function dev.getDriverName() return nic.driver end
	function dev.getPciId() return nic.pci end
	function dev.getLinkStatus() return { status = scenario.dark ~= id } end
	function dev.getRxStats() return dev.arrived, 0 end
	function dev.getRxQueue()
		return {
			tryRecv = function(_, bufs)
				bufs[1] = table.remove(dev.ring, 1)
				return bufs[1] and 1 or 0
			end,
		}
	end
	devices[id] = dev
	return dev
end

package.loaded.device = {
	numDevices = function() return scenario.ports or 2 end,
	config = function(options) return new_device(options.port) end,
	waitForLinks = function() calls[#calls + 1] = "links" end,
}
package.loaded.memory = { bufArray = function() return { free = function() end } end }
package.loaded.dpdkc = { get_timestamp_dynfield = function(buf) return ffi.cast("uint64_t", buf.time) end }
package.loaded.timestamping = {
	syncClocks = function(one, other)
		calls[#calls + 1] = "sync"
		one.reset, other.reset = now, now
	end,
}
package.loaded.libmoon = {
	-- Each turn of the script's loop brings the next frame, or lets a minute pass. The last frame comes just as the
	-- script is told to stop.
	running = function()
		began = began or now
		if scenario.frames[1] and began + scenario.frames[1].at - now > MINUTE then
			now = now + MINUTE
			return true
		end
		local frame = table.remove(scenario.frames, 1)
		if frame then
			local dev = devices[frame.port]
			now, dev.arrived = began + frame.at, dev.arrived + 1
			local time = dev.reset and dev.clock()
			local bytes = time and nic.wrap(frame.data, time, frame.stamp) or frame.data
			dev.ring[#dev.ring + 1] = not frame.lost and buffer(bytes, time) or nil
		end
		return #scenario.frames > 0
	end,
}
function system.now() return now end
function system.date() return DATE + now end
function system.stdin_closed() return false end

dofile("capture.lua")
_G.master { stamps = arg[2], up_port = 0, up_file = arg[3], down_port = 1, down_file = arg[4] }
print(('{"event":"simulated","calls":"%s","began":%s}'):format(
	table.concat(calls, " "), tostring(DATE + began):match("%d+")
))
