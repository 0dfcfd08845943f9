//! Any text as a module of LLVM IR and as a `--signature`, with the arguments placed in registers.

#![no_main]

use amdemu::{Binary, Device, Result};

const FUNCTION: &str = "__clang_ocl_kern_imp_scale";

fn place(binary: Result<Binary>) -> Result<()> {
    let binary = binary?;
    for function in Device::new(&binary.targets()?[0])?.load(&binary)?.functions()? {
        let _ = (function.signature(), function.parameters());
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let object =
        || Binary::from_bytes(include_bytes!("../../../emu-object/tests/fixtures/built/scale.o").to_vec());
    // A short name is easier for mutations to keep.
    let module = text.replace("@f(", &format!("@{FUNCTION}("));
    let _ = place(object().map(|it| it.with_ir(&module, &[])));
    let _ = place(object().map(|it| it.with_source_ir(&module)));
    let _ = place(object().and_then(|it| it.with_signature(Some(FUNCTION), &module)));
});
