//! Added to a copy of the harness's crate, to reach perfgate's driver. It must compile in every
//! edition, and with old compilers.

use std::any::type_name;
use std::cell::RefCell;
use std::ffi::CString;
use std::mem::transmute;
use std::os::raw::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;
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
static OWN_TIME: AtomicUsize = AtomicUsize::new(0);
static DEFERS_WORK: AtomicUsize = AtomicUsize::new(0);
/// The calls that the next benchmark asks for, if it fixes them.
static CALLS: AtomicU64 = AtomicU64::new(0);
static ITERATIONS: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
fn call(function: &AtomicUsize) {
    let address = function.load(Relaxed);
    if address != 0 {
        // SAFETY: it is the address of a function of the driver's that takes nothing.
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

/// For what a routine that times itself gave. A measurement of another kind is no time.
pub fn own_time<T>(_: &T, nanoseconds: f64) {
    let address = OWN_TIME.load(Relaxed);
    if address != 0 && type_name::<T>() == type_name::<Duration>() {
        // SAFETY: that is the driver's own signature.
        unsafe { transmute::<usize, extern "C" fn(u64)>(address)(nanoseconds as u64) }
    }
}

/// For before a routine that returns a `T` is run.
#[inline(always)]
pub fn returns<T>() {
    note_if_lazy(type_name::<T>())
}

/// Only its name tells a future, a closure or an iterator's adapter from a finished result.
#[inline(never)]
fn note_if_lazy(name: &str) {
    const BOXES: [&str; 2] = ["core::pin::Pin<", "alloc::boxed::Box<"];
    const LAZY: [&str; 3] = ["core::iter::adapters::", "core::future::", "dyn core::future::"];
    let inner = BOXES.iter().fold(name, |name, outer| name.trim_start_matches(outer));
    let last = inner.trim_end_matches('>');
    let is_closure =
        last.ends_with("{{closure}}") && last.matches('<').count() == last.matches('>').count();
    if is_closure || LAZY.iter().any(|start| inner.starts_with(start)) {
        call(&DEFERS_WORK);
    }
}

pub fn fix_calls(samples: Option<u32>, each: Option<u32>) {
    CALLS.store(u64::from(samples.unwrap_or(0)) * u64::from(each.unwrap_or(0)), Relaxed);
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

pub fn text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// The address of one of the driver's functions.
pub fn find(name: &str) -> usize {
    const LOAD_NOW: c_int = 2;
    let path = text(&env::var("PERFGATE_DRIVER").unwrap_or_default());
    // SAFETY: the strings outlive the calls.
    unsafe {
        let library = dlopen(path.as_ptr(), LOAD_NOW);
        if library.is_null() {
            eprintln!("perfgate's driver cannot be loaded; is this program linked statically?");
            process::exit(1);
        }
        dlsym(library, text(name).as_ptr())
    }
}

/// False if perfgate is not driving, so that the harness should carry on by itself.
pub fn drive(id: &str, routine: Routine) -> bool {
    if env::var_os("PERFGATE_DRIVER").is_none() {
        return false;
    }
    // SAFETY: that is the driver's own signature.
    let fix_calls = unsafe { transmute::<usize, extern "C" fn(u64, u64)>(find("perfgate_calls")) };
    fix_calls(0, CALLS.load(Relaxed));
    offer(id, routine) != 0
}

/// Gives what the driver's `perfgate_drive` does.
pub fn offer(id: &str, mut routine: Routine) -> c_int {
    START.store(find("perfgate_region_start"), Relaxed);
    STOP.store(find("perfgate_region_stop"), Relaxed);
    OWN_TIME.store(find("perfgate_own_time"), Relaxed);
    DEFERS_WORK.store(find("perfgate_defers_work"), Relaxed);
    // SAFETY: `Drive` is the driver's own signature.
    let drive = unsafe { transmute::<usize, Drive>(find("perfgate_drive")) };
    drive(text(id).as_ptr(), run_batch, &mut routine as *mut Routine as *mut c_void)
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
