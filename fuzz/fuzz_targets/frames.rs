//! Any bytes open as a frame or are refused; a sealed frame comes back whole, once, unless changed.

#![no_main]

use dupmill_common::wire::frame::{Codec, Frame, MAX_PAYLOAD_BYTES};

const LENGTH_BYTES: usize = 2;

libfuzzer_sys::fuzz_target!(|case: (u16, u8, &[u8])| {
    let (at, flip, bytes) = case;
    let bytes = &bytes[..bytes.len().min(MAX_PAYLOAD_BYTES)];
    let _ = Codec::default().open(bytes.to_vec());

    let (mut sender, mut receiver) = (Codec::default(), Codec::default());
    let mut seal = |frame| {
        let mut sealed = Vec::new();
        sender.seal(frame, &mut sealed);
        sealed.split_off(LENGTH_BYTES)
    };

    match receiver.open(seal(Frame::Abort(String::from_utf8_lossy(bytes).into()))) {
        Ok(Frame::Abort(reason)) => assert!(!reason.contains(char::is_control)),
        other => panic!("{other:?}"),
    }

    let mut sealed = seal(Frame::Data(bytes.to_vec()));
    let at = usize::from(at) % sealed.len();
    sealed[at] ^= flip;
    let expected = (flip == 0).then(|| Frame::Data(bytes.to_vec()));
    assert_eq!(receiver.open(sealed.clone()).ok(), expected);
    assert!(flip != 0 || receiver.open(sealed).is_err(), "a frame was accepted twice");
});
