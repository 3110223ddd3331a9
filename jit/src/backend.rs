//! Makes machine code with Cranelift.

use std::time::Instant;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{Context, verify_function};
use pyweft_profile::{Job, Unit};
use pyweft_system::executable::Executable;

use crate::translate::translate;

pub struct Backend {
    processor: OwnedTargetIsa,
    /// Kept between jobs for its buffers.
    context: Context,
}

impl Backend {
    pub fn new() -> Result<Backend, String> {
        let mut flags = settings::builder();
        // Frame pointers are there anyway, and `get_stack_pointer` needs them to be promised.
        let choices = [
            ("opt_level", "speed"),
            ("enable_verifier", "false"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ];
        for (name, value) in choices {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        let processor = cranelift_native::builder()?.finish(Flags::new(flags)).map_err(|error| error.to_string())?;
        Ok(Backend { processor, context: Context::new() })
    }

    pub fn compile(&mut self, job: &Job) -> Result<Unit, String> {
        let started = Instant::now();
        let translation = translate(job, self.processor.default_call_conv())?;
        self.context.clear();
        self.context.func = translation.function;
        // Cranelift may compile invalid IR to wrong code, so every build checks it once.
        if let Err(errors) = verify_function(&self.context.func, &*self.processor) {
            panic!("the translation is not valid: {errors}");
        }
        let compiled = match self.context.compile(&*self.processor, &mut ControlPlane::default()) {
            Ok(compiled) => compiled,
            Err(error) => panic!("Cranelift has failed: {:?}", error.inner),
        };
        assert!(compiled.buffer.relocs().is_empty(), "the code calls a library function");
        let code = Executable::new(compiled.code_buffer())
            .map_err(|error| format!("the system refuses executable memory: {error:?}"))?;
        Ok(Unit {
            code,
            exits: translation.exits,
            instruction_count: translation.instruction_count,
            inlined_count: translation.inlined_count,
            time_taken: started.elapsed(),
        })
    }
}
