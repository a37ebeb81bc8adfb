//! How a static binary finds hosts by name.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Has glibc use `/etc/hosts` and DNS, which are built in. The system's settings may name plugins, and
/// those would load the system's own glibc into the process. Call it before any thread starts.
pub fn resolve_hosts_without_plugins() {
    // SAFETY: both strings end in NUL and last for ever, and it only changes a setting.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
