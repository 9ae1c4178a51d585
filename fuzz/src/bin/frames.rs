//! Any bytes from a worker, in any chunks, end its cell or leave the host within its limits.
#![no_main]

const HEADS: [&str; 11] = [
    r#""Text""#,
    r#""Json""#,
    r#""Done""#,
    r#""Read""#,
    r#""DropsWork""#,
    r#"{"Parsing":true}"#,
    r#"{"Image":{"mime_type":"image/png"}}"#,
    r#"{"Call":{"id":1,"method":"m","target":["t"]}}"#,
    r#"{"Query":{"method":"m","target":[]}}"#,
    r#"{"Idle":{"heap_bytes":9,"timers":1,"next_timer_ms":0,"yielded":true}}"#,
    r#"{"Failed":{"code":"timeout","message":"m"}}"#,
];

// Frames that are well formed but for one changed byte reach further than noise does; `noise`
// follows them.
libfuzzer_sys::fuzz_target!(|given: (u8, Vec<(u8, Option<(u8, u8)>, &[u8])>, &[u8])| {
    let (chunk_bytes, frames, noise) = given;
    let mut stream = Vec::new();
    for (kind, damage, body) in frames {
        let head = HEADS[usize::from(kind) % HEADS.len()].as_bytes();
        let mut frame = [
            &(head.len() as u32).to_le_bytes(),
            &(body.len() as u32).to_le_bytes(),
            head,
            body,
        ]
        .concat();
        if let Some((at, byte)) = damage {
            frame[usize::from(at) % (8 + head.len())] = byte;
        }
        stream.extend(frame);
    }
    stream.extend(noise);
    let _ = codemode_vm::checks::run_cell(&stream, usize::from(chunk_bytes) + 1);
});
