//! The other side: the template, and the workers that it forks. Nothing here runs in the host.

mod pages;
#[cfg(test)]
pub(crate) mod probes;
mod process;
mod reaper;
mod template;
mod vigil;

use crate::control::MARKER;
use crate::sys;

ctor::declarative::ctor! {
    /// Runs before `main` in every program that links this crate, and returns only if that is not a
    /// template.
    #[ctor(unsafe)]
    fn become_template() {
        // Whoever starts a setuid program sets its variables, and must not get to run code in it.
        if let Some(zone) = std::env::var_os(MARKER)
            && !sys::is_privileged()
        {
            // SAFETY: `main` has not begun, and it never will, since this does not return.
            unsafe { template::serve(&zone) }
        }
    }
}
