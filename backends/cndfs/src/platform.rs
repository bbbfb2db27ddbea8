//! The threads and shared memory under the store and the searches. The interleaving tests put a
//! model checker's in their place.
#![allow(unsafe_code)]

use std::ops::{Deref, Range};
use std::ptr::{NonNull, null_mut};
pub use std::sync::atomic::AtomicU64;
pub use std::sync::{Condvar, Mutex, RwLock, RwLockReadGuard};
pub use std::thread::{scope, yield_now};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

/// How many insertions a worker makes before it lets the store grow.
pub const LEASE: usize = 1024;
/// Smaller tables are moved by one thread.
pub const PARALLEL_MOVE: usize = 1 << 18;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed words straight from the operating system, in huge pages if there are enough of them.
pub struct Words {
    start: NonNull<AtomicU64>,
    len: usize,
}

// SAFETY: the mapping is owned, and only ever seen as atomics.
unsafe impl Send for Words {}
// SAFETY: as above.
unsafe impl Sync for Words {}

impl Words {
    pub fn zeroed(len: usize) -> Option<Words> {
        let bytes = len.checked_mul(8)?;
        // SAFETY: a new private mapping at an address of the kernel's choice aliases nothing.
        let start = unsafe { mmap_anonymous(null_mut(), bytes, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE) };
        let words = Words { start: NonNull::new(start.ok()?.cast())?, len };
        #[cfg(target_os = "linux")]
        if bytes >= HUGE_PAGE {
            // SAFETY: this advice changes no contents. Without huge pages the table is only slower.
            let _ = unsafe { madvise(words.start.as_ptr().cast(), bytes, Advice::LinuxHugepage) };
        }
        Some(words)
    }

    /// Gives back the memory of words that will not be read again.
    pub fn discard(&self, range: Range<usize>) {
        let Range { start, end } = self[range].as_ptr_range();
        let (first, last) = (start.addr().next_multiple_of(HUGE_PAGE), end.addr() / HUGE_PAGE * HUGE_PAGE);
        #[cfg(target_os = "linux")]
        if first < last {
            // SAFETY: the pages are within the mapping and stay mapped; the atomics in them become zero.
            let _ = unsafe { madvise(start.with_addr(first).cast_mut().cast(), last - first, Advice::LinuxDontNeed) };
        }
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and every x86-64 processor has the instruction.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(self.start.as_ptr().wrapping_add(index).cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch never faults, and changes no register.
        unsafe {
            let address = self.start.as_ptr().wrapping_add(index);
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping holds `len` aligned, initialised words for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), self.len * 8) };
    }
}
