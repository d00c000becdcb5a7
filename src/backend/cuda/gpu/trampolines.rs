//! Lets a program that uses cust start on a machine with no NVIDIA driver.
//!
//! cust links to libcuda, and the system refuses to start a program that lacks one of its libraries.
//! So this file defines each driver function that cust imports, as a trampoline: it looks up the
//! real function at run time and jumps to it, with the arguments untouched. The linker then finds
//! no use for libcuda and drops it, in whatever program or shared library this crate goes into.
//!
//! - The symbols are hidden, so other libraries in the process still bind to the real driver.
//! - They are weak, so two versions of this crate can be linked together.
//! - They cover all of cust, because GNU ld keeps a library that only dead code refers to.

use std::arch::global_asm;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use cust::sys;

use super::libcuda::{CUDA_ERROR_NOT_FOUND, CUresult, LIBRARY};

/// GNU ld takes from an archive only what is wanted by then, and reads cust's after this crate's.
/// This makes it take the trampolines first.
#[used]
static ANCHOR: unsafe extern "C" fn(u32) -> sys::CUresult = sys::cuInit;

/// Each function has a slot for its address, followed by its name. `$enter` is its body, and hands
/// the slot to `$dispatch`. That saves the argument registers around a call to [`resolve`], and
/// jumps to the result. No import takes a floating-point argument.
macro_rules! trampolines {
    (enter: $enter:literal, dispatch: $dispatch:literal) => {
        global_asm!(
            ".pushsection .text.monograph_trampolines, \"ax\"",
            concat!(".irp name, ", include_str!("bindings/cust_imports.txt")),
            r#"
                .weak \name
                .hidden \name
                .type \name, %function
                .balign 4
            \name:"#,
            $enter,
            r#"
                .pushsection .data.monograph_trampolines, "aw"
                .balign 8
            .Lslot_\name:
                .quad 0
                .asciz "\name"
                .popsection
            .endr
            .Ldispatch:"#,
            $dispatch,
            ".popsection",
            resolve = sym resolve,
        );
    };
}

#[cfg(target_arch = "x86_64")]
trampolines! {
    enter: r"
        lea r11, [rip + .Lslot_\name]
        jmp .Ldispatch",
    // The seventh push aligns the stack to 16 bytes.
    dispatch: r"
        .irp register, rdi, rsi, rdx, rcx, r8, r9, r11
            push \register
        .endr
        mov rdi, r11
        lea rsi, [r11 + 8]
        call {resolve}
        .irp register, r11, r9, r8, rcx, rdx, rsi, rdi
            pop \register
        .endr
        jmp rax"
}

#[cfg(target_arch = "aarch64")]
trampolines! {
    enter: r"
        adrp x16, .Lslot_\name
        add x16, x16, :lo12:.Lslot_\name
        b .Ldispatch",
    dispatch: r"
        stp x29, x30, [sp, -80]!
        stp x0, x1, [sp, 16]
        stp x2, x3, [sp, 32]
        stp x4, x5, [sp, 48]
        stp x6, x7, [sp, 64]
        mov x0, x16
        add x1, x16, 8
        bl {resolve}
        mov x16, x0
        ldp x0, x1, [sp, 16]
        ldp x2, x3, [sp, 32]
        ldp x4, x5, [sp, 48]
        ldp x6, x7, [sp, 64]
        ldp x29, x30, [sp], 80
        br x16"
}

/// The address of the driver's function, which `slot` keeps for later calls.
///
/// # Safety
/// `name` is a C string.
unsafe extern "C" fn resolve(slot: &AtomicPtr<c_void>, name: *const c_char) -> *mut c_void {
    let mut address = slot.load(Ordering::Acquire);
    if address.is_null() {
        // SAFETY: the caller's promise. The library is never unloaded, so the address stays good.
        let found = LIBRARY.as_ref().ok().and_then(|library| unsafe {
            library.get(CStr::from_ptr(name).to_bytes_with_nul()).ok().map(|symbol| *symbol)
        });
        address = found.unwrap_or(missing as *mut c_void);
        slot.store(address, Ordering::Release);
    }
    address
}

/// Stands in for a function where there is no driver, or the driver lacks it.
extern "C" fn missing() -> CUresult {
    CUDA_ERROR_NOT_FOUND
}
