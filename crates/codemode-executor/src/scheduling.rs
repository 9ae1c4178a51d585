//! What the system's scheduler gives a thread, and what it has given.

use std::time::Duration;

/// Each step of niceness divides a weight by this.
const NICENESS_STEP: f64 = 1.25;

/// The steps of niceness that leave about one part in `divisor` of a weight on Linux.
pub fn niceness_for(divisor: usize) -> i32 {
    (divisor.max(1) as f64).log(NICENESS_STEP).round() as i32
}

/// For good, gives this thread about one part in `divisor` of what another gets of a busy machine.
/// Windows and macOS have only classes, so there it takes the next lower one.
pub fn lower_thread_priority(divisor: usize) {
    if divisor <= 1 {
        return;
    }
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(niceness_for(divisor));
    #[cfg(target_os = "macos")]
    // SAFETY: the call takes no pointer, and changes only this thread.
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0);
    }
    #[cfg(windows)]
    {
        use windows_sys::Win32::System::Threading::{
            GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_BELOW_NORMAL,
        };
        // SAFETY: the handle stands for this thread, and is always valid.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL) };
    }
}

/// The processor time that this thread has used.
#[cfg(unix)]
pub fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// The processor time that this thread has used.
#[cfg(windows)]
pub fn thread_time() -> Duration {
    use windows_sys::Win32::Foundation::FILETIME;
    use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

    let mut times = [FILETIME::default(); 4];
    let [created, exited, kernel, user] = &mut times;
    // SAFETY: the handle stands for this thread. The call writes one value through each pointer,
    // which is to a local, and keeps none.
    unsafe { GetThreadTimes(GetCurrentThread(), created, exited, kernel, user) };
    let nanos = |time: &FILETIME| {
        100 * (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))
    };
    Duration::from_nanos(nanos(kernel) + nanos(user))
}
