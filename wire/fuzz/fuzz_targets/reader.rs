//! Any bytes as a capture file and as a key log, through to the rows. Real captures make good seeds.

#![no_main]

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use pqtap_dissect::Dissector;
use pqtap_dissect::capture::{Merged, Reader};

fuzz_target!(|file: &[u8]| {
    let mut dissector = Dissector::default();
    dissector.learn(file);
    let open = || Reader::new(Cursor::new(file.to_vec()));
    let (Ok(scout), Ok(mut reader)) = (open(), open()) else { return };
    // A stream has the same secrets as a file. Reading ahead takes long, so few inputs get it.
    let (mut all, mut first) = (0, 0);
    scout.all_secrets(|log| all += dissector.learn(log));
    if all > 0 && file.len().is_multiple_of(16) {
        reader.first_secrets(|log| first += dissector.learn(log));
    }
    let mut frames = Merged::new(vec![reader], |_, time| time);
    let mut count = 0;
    while let Some(frame) = frames.next_with_secrets(|log| first += dissector.learn(log)) {
        dissector.push(&frame);
        count += 1;
    }
    dissector.finish();
    assert_eq!(first, all);
    assert_eq!(frames.readers()[0].report().packets, count);
});
