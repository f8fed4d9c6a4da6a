-- One tap port: its frames go into a file, and every frame that does not is counted.

local device = require "device"
local memory = require "memory"
local pcap = require "pqtap.pcap"
local system = require "pqtap.system"

local RING, BATCH = 4096, 64

local Port = {}
Port.__index = Port

--- Configure the DPDK port `id`, whose frames are to go to `path`.
function Port.open(id, path)
	if id >= device.numDevices() then
		local message = "DPDK has %d ports, so there is no port %d. "
			.. "It finds none without free huge pages. Reserve them, and bind the tap's NIC to vfio-pci."
		error(message:format(device.numDevices(), id), 0)
	end
	local dev = device.config {
		port = id, rxQueues = 1, txQueues = 1, rxDescs = RING, dropEnable = false, stripVlan = false,
	}
	return setmetatable({
		dev = dev,
		queue = dev:getRxQueue(0),
		bufs = memory.bufArray(BATCH),
		file = pcap.create(path),
		packets = 0,
		unstamped = 0,
	}, Port)
end

--- Frames that have reached the port, fetched or not. ixgbe's drop counters stay empty.
function Port:arrived()
	if self.dev:getDriverName() == "net_af_packet" then
		-- This driver counts only what was fetched.
		return system.frames_received(self.dev:getInfo().if_index)
	end
	return (self.dev:getRxStats())
end

-- Fetch until the ring is empty, but no more than it can hold: traffic may never pause.
local function drain(fetch)
	for _ = 0, RING / BATCH do
		if fetch() == 0 then
			return
		end
	end
end

--- Discard what came too early, and record from now on. `epoch` is the date at which `source` read zero.
function Port:begin(source, epoch)
	self.source, self.epoch = source, epoch
	drain(function()
		local count = self.queue:tryRecv(self.bufs, 0)
		self.bufs:free(count)
		return count
	end)
	-- Counted after this drain and before the last, so that a stray frame never looks like a drop.
	self.arrived_before = self:arrived()
end

--- Record the frames that are waiting, and return their number.
function Port:poll()
	local count = self.queue:tryRecv(self.bufs, 0)
	if count == 0 then
		return 0
	end
	local now = system.now()
	for i = 1, count do
		local time, frame, size = self.source.stamp(self.bufs[i], now)
		if time then
			self.file:write(self.epoch + time, frame, size)
			self.packets = self.packets + 1
		else
			self.unstamped = self.unstamped + 1
		end
	end
	self.bufs:free(count)
	return count
end

--- Record what is left, close the file and set `dropped`.
function Port:finish()
	local arrived = self:arrived() - self.arrived_before
	drain(function()
		return self:poll()
	end)
	self.file:close()
	self.dropped = math.max(0, arrived - self.packets - self.unstamped)
end

return Port
