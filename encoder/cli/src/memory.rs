//! Running out of memory ends the process with an error, on whichever thread it happens.
//!
//! Nothing can be finished without memory, and nothing needs to be: each output plays as far as it was written.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::Once;

#[global_allocator]
static ALLOCATOR: Exiting = Exiting;

/// The system's allocator, except that a failure does not return. Rust would abort.
struct Exiting;

#[allow(unsafe_code)]
// SAFETY: each method passes its arguments on to `System`, whose contract is the same, and never unwinds.
unsafe impl GlobalAlloc for Exiting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Covers the stacks that a new thread maps for itself, without the allocator, and panics for lack of.
pub fn watch_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match io::Error::last_os_error().kind() {
        io::ErrorKind::OutOfMemory => exit(),
        _ => report(panic),
    }));
}

/// Says why a thread could not be started, which the system reports only as EAGAIN. Errors of files have a context.
#[cfg(unix)]
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let try_again = io::Error::from_raw_os_error(libc::EAGAIN).to_string();
    match error.source().is_none() && error.to_string().ends_with(&try_again) {
        true => error.context("memory ran out, or no more threads are allowed"),
        false => error,
    }
}

fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { exit() } else { block }
}

#[cold]
fn exit() -> ! {
    static SAID: Once = Once::new();
    // The log allocates, and its lock may be held.
    SAID.call_once(|| _ = io::stderr().write_all(b"\nhevc-me: error: memory ran out\n"));
    crate::failure::quit(1)
}
