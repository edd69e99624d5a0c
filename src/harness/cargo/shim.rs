//! Added to a copy of the harness's crate, to reach perfgate's driver. It must compile in every
//! edition, and with old compilers.

use std::cell::RefCell;
use std::ffi::CString;
use std::mem::transmute;
use std::os::raw::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{env, process};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> usize;
}

type Routine<'a> = &'a mut dyn FnMut(u64);
type Callback = extern "C" fn(*mut c_void, u64) -> c_int;
type Drive = extern "C" fn(*const c_char, Callback, *mut c_void) -> c_int;

static START: AtomicUsize = AtomicUsize::new(0);
static STOP: AtomicUsize = AtomicUsize::new(0);
static ITERATIONS: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
fn call(function: &AtomicUsize) {
    let address = function.load(Relaxed);
    if address != 0 {
        // SAFETY: it is the address of one of the driver's region functions.
        unsafe { transmute::<usize, extern "C" fn()>(address)() }
    }
}

/// Opens the region, after the harness has read its own clock.
#[inline(always)]
pub fn start<T>(clock: T) -> T {
    call(&START);
    clock
}

#[inline(always)]
pub fn stop() {
    call(&STOP)
}

#[inline(always)]
pub fn stop_after<T>(value: T) -> T {
    stop();
    value
}

/// The size of the batch that is being run, if perfgate is driving.
pub fn iterations() -> Option<u64> {
    Some(ITERATIONS.load(Relaxed)).filter(|&count| count > 0)
}

extern "C" fn run_batch(routine: *mut c_void, iterations: u64) -> c_int {
    ITERATIONS.store(iterations, Relaxed);
    // SAFETY: `drive` passes its own routine, which outlives the call.
    let routine = unsafe { &mut *(routine as *mut Routine) };
    catch_unwind(AssertUnwindSafe(|| routine(iterations))).is_err() as c_int
}

/// False if perfgate is not driving, so that the harness should carry on by itself.
pub fn drive(id: &str, mut routine: Routine) -> bool {
    const LOAD_NOW: c_int = 2;
    let text = |text: &str| CString::new(text.replace('\0', " ")).unwrap_or_default();
    let path = match env::var("PERFGATE_DRIVER") {
        Ok(path) => text(&path),
        Err(_) => return false,
    };
    // SAFETY: the strings outlive the calls, and `Drive` is the driver's own signature.
    unsafe {
        let library = dlopen(path.as_ptr(), LOAD_NOW);
        if library.is_null() {
            eprintln!("perfgate's driver cannot be loaded; is this program linked statically?");
            process::exit(1);
        }
        let find = |name: &str| dlsym(library, text(name).as_ptr());
        START.store(find("perfgate_region_start"), Relaxed);
        STOP.store(find("perfgate_region_stop"), Relaxed);
        let drive = transmute::<usize, Drive>(find("perfgate_drive"));
        drive(text(id).as_ptr(), run_batch, &mut routine as *mut Routine as *mut c_void) != 0
    }
}

thread_local! {
    /// Where divan is in its tree: the groups, then the leaf.
    static PATH: RefCell<(Vec<String>, String)> = RefCell::default();
}

pub fn enter(group: &str) {
    PATH.with(|path| path.borrow_mut().0.push(group.to_owned()));
}

pub fn leave() {
    PATH.with(|path| path.borrow_mut().0.pop());
}

pub fn reach(leaf: &str) {
    PATH.with(|path| path.borrow_mut().1 = leaf.to_owned());
}

/// Without the root, which is the target's name.
pub fn path() -> String {
    PATH.with(|path| {
        let (groups, leaf) = path.borrow().clone();
        groups.into_iter().skip(1).chain(Some(leaf)).collect::<Vec<_>>().join("::")
    })
}
