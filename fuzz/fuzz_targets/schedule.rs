#![no_main]

use pyweft_checker::Schedule;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(schedule) = text.parse::<Schedule>() {
        assert_eq!(schedule.to_string().parse(), Ok(schedule));
    }
});
