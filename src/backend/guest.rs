//! Leaving a thread's floating-point mode and signal mask as they were found.

use std::arch::asm;

/// While this lives, the thread rounds to nearest, keeps denormals and traps nothing.
pub struct StandardFloats {
    callers: u64,
}

#[cfg(target_arch = "x86_64")]
mod register {
    pub const STANDARD: u64 = 0x1f80;

    pub fn get() -> u64 {
        let mut bits = 0u32;
        // SAFETY: this only stores MXCSR in `bits`.
        unsafe { super::asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits.into()
    }

    pub fn set(bits: u64) {
        // SAFETY: the value is the standard mode, or the caller's own on the way out.
        unsafe { super::asm!("ldmxcsr [{}]", in(reg) &(bits as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    pub const STANDARD: u64 = 0;

    /// The mode, and above it the flags of exceptions, which x86-64 keeps in one register.
    pub fn get() -> u64 {
        let (mode, flags): (u64, u64);
        // SAFETY: this only reads FPCR and FPSR.
        unsafe { super::asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) mode, out(reg) flags, options(nostack)) };
        flags << 32 | mode
    }

    pub fn set(bits: u64) {
        let mode = bits & u64::from(u32::MAX);
        let flags = bits >> 32;
        // SAFETY: the value is the standard mode, or the caller's own on the way out.
        unsafe { super::asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode, in(reg) flags, options(nostack)) };
    }
}

/// No kernel runs on the calling thread of any other processor.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const STANDARD: u64 = 0;

    pub fn get() -> u64 {
        STANDARD
    }

    pub fn set(_: u64) {}
}

impl StandardFloats {
    pub fn enter() -> Self {
        let callers = register::get();
        register::set(register::STANDARD);
        Self { callers }
    }
}

impl Drop for StandardFloats {
    fn drop(&mut self) {
        register::set(self.callers);
    }
}

/// Runs `spawn` so that the threads it starts take none of the signals sent to the process.
pub fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    #[cfg(not(unix))]
    return spawn();
    #[cfg(unix)]
    // SAFETY: all zeros is a valid set, and the thread gets its own mask back.
    unsafe {
        let [mut sent, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&raw mut sent);
        for raised_by_a_fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&raw mut sent, raised_by_a_fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const sent, &raw mut before);
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
        result
    }
}
