//! Any bytes open as a frame or are refused; a sealed frame comes back whole, once, unless changed.

#![no_main]

use dupmill_worker::wire::frame::{Codec, Frame, MAX_PAYLOAD_BYTES};

const LENGTH_BYTES: usize = 2;

libfuzzer_sys::fuzz_target!(|case: (u16, u8, &[u8])| {
    let (at, flip, bytes) = case;
    let bytes = &bytes[..bytes.len().min(MAX_PAYLOAD_BYTES)];
    let _ = Codec::default().open(bytes, Vec::new());

    let (mut sender, mut receiver) = (Codec::default(), Codec::default());
    let mut seal = |frame| {
        let mut sealed = Vec::new();
        sender.seal(frame, &mut sealed);
        sealed[LENGTH_BYTES..].to_vec()
    };

    match receiver.open(&seal(Frame::Abort(String::from_utf8_lossy(bytes).into())), Vec::new()) {
        Ok(Frame::Abort(reason)) => assert!(!reason.contains(char::is_control)),
        other => panic!("{other:?}"),
    }

    let mut sealed = seal(Frame::Data(bytes.to_vec()));
    let at = usize::from(at) % sealed.len();
    sealed[at] ^= flip;
    let expected = (flip == 0).then(|| Frame::Data(bytes.to_vec()));
    assert_eq!(receiver.open(&sealed, Vec::new()).ok(), expected);
    assert!(flip != 0 || receiver.open(&sealed, Vec::new()).is_err(), "a frame was accepted twice");
});
