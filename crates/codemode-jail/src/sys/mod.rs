//! What is asked of Linux, 5.9 or later.

mod confinement;
mod process;
mod socket;

pub(crate) use confinement::{Confinement, limit};
pub(crate) use process::{
    Process, advise_huge_pages, close_from, fill_random, is_privileged, no_process, own_handle,
    own_program, prefault, thread_count,
};
pub(crate) use socket::{receive_number, send, send_number};
