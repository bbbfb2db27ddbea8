//! Z3's own reading of SMT-LIB, against which exported text is tested.

use std::ffi::{CStr, CString};

use tribunal_adapter::{Result, error};
use z3::{Config, Context};

use crate::engine::status;

/// What Z3 prints for a script.
pub fn run_script(script: &str) -> Result<String> {
    let script = CString::new(script).map_err(error)?;
    z3::with_z3_config(&Config::new(), || {
        let context = Context::thread_local();
        // SAFETY: the context is alive, and the output is copied before the next call.
        let output = unsafe {
            let output = z3_sys::Z3_eval_smtlib2_string(context.get_z3_context(), script.as_ptr());
            if output.is_null() { String::new() } else { CStr::from_ptr(output).to_string_lossy().into() }
        };
        status(&context).map_err(|failure| error(format!("{failure}: {output}")))?;
        Ok(output)
    })
}
