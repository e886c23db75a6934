//! Helpers for the bindings to NVIDIA's C libraries.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};

pub(super) type RawHandle = *mut c_void;
pub(super) type DestroyFn = unsafe extern "C" fn(*mut RawHandle) -> c_int;
type GetSize = unsafe extern "C" fn(RawHandle, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(RawHandle, *mut u8) -> c_int;

/// A library that stays loaded until exit, because some of NVIDIA's cannot be safely unloaded.
#[derive(Clone, Copy)]
pub(super) struct DynamicLibrary(&'static libloading::Library);

impl DynamicLibrary {
    pub fn open(path: &OsStr) -> Result<Self, String> {
        static OPEN: Mutex<BTreeMap<OsString, DynamicLibrary>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = open.get(path) {
            return Ok(known);
        }
        // SAFETY: this runs the library's initializers. It is one of NVIDIA's, from a toolkit that
        // the user installed or named.
        let library = unsafe { libloading::Library::new(path) }
            .map_err(|error| error.source().unwrap_or(&error).to_string())?;
        let loaded = Self(Box::leak(Box::new(library)));
        open.insert(path.to_owned(), loaded);
        Ok(loaded)
    }

    /// # Safety
    /// `T` must be the signature of the named function.
    pub unsafe fn function<T: Copy>(self, name: &str) -> Result<T, String> {
        // Before 12.3, nvJitLink's functions have only versioned names.
        let names = [name.to_owned(), format!("__{name}_12_0")];
        // SAFETY: the caller vouches for `T`, and the library stays loaded.
        let find = |name: &String| unsafe { self.0.get::<T>(name.as_str()) }.ok();
        let function = names.iter().find_map(find).map(|symbol| *symbol);
        function.ok_or_else(|| format!("it does not export {name}"))
    }

    /// Calls a size getter and then its data getter. The result is empty if there is no such data.
    ///
    /// # Safety
    /// `handle` must be null or live, and the two functions a pair that takes it.
    pub unsafe fn fetch(
        self,
        handle: RawHandle,
        size_getter: &str,
        getter: &str,
    ) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: all such pairs have these signatures, and the buffer exceeds the size given.
        unsafe {
            let get_size = self.function::<GetSize>(size_getter)?;
            let get = self.function::<Get>(getter)?;
            if handle.is_null() || get_size(handle, &mut size) != 0 || size == 0 {
                return Ok(Vec::new());
            }
            // Some versions write a terminating NUL that the size does not include.
            let mut bytes = vec![0; size + 1];
            let status = get(handle, bytes.as_mut_ptr());
            bytes.truncate(if status == 0 { size } else { 0 });
            Ok(bytes)
        }
    }
}

/// An array of C string pointers that owns its strings. Interior NULs become spaces.
pub(super) struct CStrings {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl CStrings {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut strings = Vec::new();
        for text in texts {
            let parts: Vec<&[u8]> = text.as_ref().split(|&byte| byte == 0).collect();
            strings.push(CString::new(parts.join(&b' ')).unwrap_or_default());
        }
        Self {
            pointers: strings.iter().map(|string| string.as_ptr()).collect(),
            _strings: strings,
        }
    }

    pub fn pointers(&self) -> &[*const c_char] {
        &self.pointers
    }
}
