//! Turning the JIT on. The command uses this too; it is no part of the public API.

use pyweft_objects::Thread;
use pyweft_vm::jit::Eagerness;

/// The words of `-X jit=word,word`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    pub is_off: bool,
    pub shows_statistics: bool,
    pub eagerness: Eagerness,
    pub fails_at_random: bool,
}

impl Choices {
    /// Gives back a word that it does not know.
    pub fn parse(words: &str) -> Result<Choices, &str> {
        let mut choices = Choices::default();
        for word in words.split(',') {
            match word {
                "" | "on" => choices.is_off = false,
                "off" => choices.is_off = true,
                "stats" => choices.shows_statistics = true,
                "eager" => choices.eagerness = Eagerness::All,
                "eager-program" => choices.eagerness = Eagerness::Program,
                "random-exits" => choices.fails_at_random = true,
                unknown => return Err(unknown),
            }
        }
        Ok(choices)
    }

    /// Comes before the interpreter runs any code.
    #[cfg(feature = "jit")]
    pub fn apply(self, t: &Thread) {
        let Choices { is_off, shows_statistics, eagerness, fails_at_random } = self;
        if !is_off && pyweft_jit::IS_SUPPORTED {
            let compile = if eagerness == Eagerness::None { pyweft_jit::compile_soon } else { pyweft_jit::compile_now };
            let find_module = pyweft_modules::interpreter::import::module_at;
            let settings =
                pyweft_vm::jit::Settings { compile, eagerness, find_module, fails_at_random, shows_statistics };
            pyweft_vm::jit::enable(settings, t);
        }
    }

    #[cfg(not(feature = "jit"))]
    pub fn apply(self, _: &Thread) {}
}
