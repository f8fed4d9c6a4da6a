//! A packet socket and its receive ring: the unsafe calls that capture and relay share.

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result, bail, ensure};
use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockType, sockopt};

use crate::filter::{Connections, Direction, program};
use crate::nic::Nic;

/// IEEE's EtherType for local experiments, which stands in for "no frames at all".
const NO_PROTOCOL: u16 = 0x88b5;

/// A raw socket for one interface. It receives nothing until [`PacketSocket::start`].
pub struct PacketSocket {
    fd: OwnedFd,
    index: c_int,
}

impl PacketSocket {
    /// Opens a socket that keeps up to `snap_bytes` of each frame that travels in `direction`.
    /// With `only`, it keeps those connections' IP packets, on any kind of interface.
    pub fn open(
        nic: &Nic,
        direction: Direction,
        only: Option<&Connections>,
        snap_bytes: u32,
    ) -> Result<Self> {
        ensure!(only.is_some() || nic.is_ethernet()?, "it is not an Ethernet interface");
        Self::open_at(nic.index, direction, only, snap_bytes)
    }

    /// Opens and starts one for what arrives of these connections.
    pub fn on_any_interface(only: &Connections, snap_bytes: u32) -> Result<Self> {
        let socket = Self::open_at(0, Direction::In, Some(only), snap_bytes)?;
        socket.start().map(|()| socket)
    }

    fn open_at(
        index: c_int,
        direction: Direction,
        only: Option<&Connections>,
        snap_bytes: u32,
    ) -> Result<Self> {
        let kind = if only.is_some() { SockType::Datagram } else { SockType::Raw };
        let flags = SockFlag::SOCK_CLOEXEC;
        let fd = socket::socket(AddressFamily::Packet, kind, flags, None)
            .context("cannot open a packet socket, which needs root or CAP_NET_RAW")?;
        let socket = Self { fd, index };
        // Makes the kernel stamp a frame as it enters the stack, not when it reaches the ring.
        socket::setsockopt(&socket.fd, sockopt::ReceiveTimestampns, &true)?;
        socket.keep(program(direction, only, snap_bytes))?;
        Ok(socket)
    }

    /// Sets an option of the packet layer.
    pub fn set<T>(&self, option: c_int, value: &T) -> nix::Result<()> {
        self.set_at(libc::SOL_PACKET, option, value)
    }

    /// Takes frames for any address, for as long as the socket lives.
    pub fn set_promiscuous(&self) -> nix::Result<()> {
        let membership = libc::packet_mreq {
            mr_ifindex: self.index,
            mr_type: libc::PACKET_MR_PROMISC as u16,
            mr_alen: 0,
            mr_address: [0; 8],
        };
        self.set(libc::PACKET_ADD_MEMBERSHIP, &membership)
    }

    /// Gives the socket a receive ring. The older formats read only the start of `shape`.
    pub fn map_ring(&self, format: libc::tpacket_versions, shape: &libc::tpacket_req3) -> Result<Mapping> {
        let bytes = shape.tp_block_size as usize * shape.tp_block_nr as usize;
        let length = NonZeroUsize::new(bytes).context("a ring cannot be empty")?;
        self.set(libc::PACKET_VERSION, &(format as c_int))?;
        self.set(libc::PACKET_RX_RING, shape)
            .with_context(|| format!("the kernel refuses a ring of {} KiB", bytes / 1024))?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice overlaps nothing.
        let start = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &self.fd, 0) }?;
        Ok(Mapping { start: start.cast(), bytes })
    }

    /// Starts receiving.
    pub fn start(&self) -> Result<()> {
        self.bind(libc::ETH_P_ALL as u16)?;
        self.check()
    }

    /// Stops receiving. The kernel returns once no processor is still writing to the ring.
    pub fn stop(&self) -> Result<()> {
        self.keep(program(Direction::Both, None, 0))?;
        Ok(self.bind(NO_PROTOCOL)?)
    }

    /// Fails if the interface is down, or has been since the last call.
    pub fn check(&self) -> Result<()> {
        match socket::getsockopt(&self.fd, sockopt::SocketError)? {
            0 => Ok(()),
            libc::ENETDOWN => bail!("it is down or gone; bring it up with `ip link set`"),
            error => Err(io::Error::from_raw_os_error(error).into()),
        }
    }

    pub fn send(&self, frame: &[u8]) -> nix::Result<()> {
        socket::send(self.fd.as_raw_fd(), frame, MsgFlags::MSG_DONTWAIT).map(drop)
    }

    /// The frames that the ring took and those that it dropped, since the last call.
    pub fn counts(&self) -> nix::Result<(u32, u32)> {
        // Every format's statistics start with these two counters, and the first includes the second.
        let mut counters = [0u32; 2];
        let mut length = size_of_val(&counters) as libc::socklen_t;
        let (fd, buffer) = (self.fd.as_raw_fd(), counters.as_mut_ptr().cast());
        // SAFETY: the kernel writes at most `length` bytes, and any bits are valid counters.
        Errno::result(unsafe {
            libc::getsockopt(fd, libc::SOL_PACKET, libc::PACKET_STATISTICS, buffer, &mut length)
        })?;
        let [seen, dropped] = counters;
        Ok((seen.wrapping_sub(dropped), dropped))
    }

    fn keep(&self, mut steps: Vec<libc::sock_filter>) -> nix::Result<()> {
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        self.set_at(libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program)
    }

    fn set_at<T>(&self, level: c_int, option: c_int, value: &T) -> nix::Result<()> {
        let (value, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
        // SAFETY: the kernel only reads, and `value` is valid for `length` bytes.
        Errno::result(unsafe { libc::setsockopt(self.fd.as_raw_fd(), level, option, value, length) })
            .map(drop)
    }

    fn bind(&self, protocol: u16) -> nix::Result<()> {
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: protocol.to_be(),
            sll_ifindex: self.index,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let length = size_of_val(&address) as libc::socklen_t;
        // SAFETY: the kernel only reads, and `address` is valid for `length` bytes.
        Errno::result(unsafe { libc::bind(self.fd.as_raw_fd(), (&raw const address).cast(), length) })
            .map(drop)
    }
}

impl AsFd for PacketSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// A ring's memory. A status word in each part says whether the part is the kernel's or ours.
pub struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// A word that the kernel may change at any time.
    pub fn word(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4) && offset + 4 <= self.bytes);
        // SAFETY: the word is aligned and inside the mapping, which outlives the reference.
        unsafe { AtomicU32::from_ptr(self.start.add(offset).cast().as_ptr()) }
    }

    /// A part of the ring.
    ///
    /// # Safety
    /// Nothing may write to the part while the slice lives.
    pub unsafe fn part(&self, offset: usize, length: usize) -> &[u8] {
        assert!(offset + length <= self.bytes);
        // SAFETY: the part is inside the mapping, and the caller vouches that it does not change.
        unsafe { std::slice::from_raw_parts(self.start.add(offset).as_ptr(), length) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}

/// The bytes of the field at `offset` in one of the kernel's headers.
pub fn field<const N: usize>(header: &[u8], offset: usize) -> Option<[u8; N]> {
    header.get(offset..)?.first_chunk().copied()
}
