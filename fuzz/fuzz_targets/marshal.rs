#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pyweft_fuzz::feed("marshal", input));
