//! Where servers of one API differ in what they take. Each difference is known by its refusal,
//! since a router hides a server's name and address.

use codemode_harness::{ModelError, ModelErrorKind};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::wire::text;

const MIN_THINKING_TOKENS: u64 = 1024;

struct Quirk {
    /// The refusal has one of these, in lower case.
    phrases: &'static [&'static str],
    /// Changes a body, given the refusal. It leaves the tools alone.
    mend: fn(&mut Value, &str),
}

/// A quirk holds only if its mend changes the body that was refused.
static QUIRKS: [Quirk; 10] = [
    // Anthropic's models before adaptive thinking.
    Quirk {
        phrases: &["adaptive", "support the effort", "output_config: extra"],
        mend: think_on_a_budget,
    },
    // A model that always thinks, or that never does.
    Quirk {
        phrases: &["thinking", "reasoning", "effort"],
        mend: think_as_little_as_it_can,
    },
    Quirk {
        phrases: &["maximum allowed number of output tokens"],
        mend: lower_max_tokens,
    },
    // Mistral.
    Quirk {
        phrases: &["after role 'tool'"],
        mend: part_results_from_the_user,
    },
    Quirk {
        phrases: &["with a length of 9"],
        mend: shorten_call_ids,
    },
    // DeepSeek and Kimi, for answers that another model gave.
    Quirk {
        phrases: &[
            "must be passed back",
            "missing `reasoning_content`",
            "reasoning_content is missing",
        ],
        mend: give_each_answer_reasoning,
    },
    // Gemini, for calls that another model made.
    Quirk {
        phrases: &[
            "missing a thought_signature",
            "missing a `thought_signature`",
        ],
        mend: mark_calls_as_unsigned,
    },
    Quirk {
        phrases: &["stream_options"],
        mend: |body, _| remove(body, "stream_options"),
    },
    Quirk {
        phrases: &["prompt_cache_key"],
        mend: |body, _| remove(body, "prompt_cache_key"),
    },
    Quirk {
        phrases: &["encrypted content is not supported"],
        mend: |body, _| remove(body, "include"),
    },
];

/// The quirks that one model has shown, each with its refusal.
#[derive(Clone, Default)]
pub(super) struct Quirks(Vec<(usize, String)>);

impl Quirks {
    pub(super) fn are_none(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn mend(&self, body: &mut Value) {
        for (index, refusal) in &self.0 {
            (QUIRKS[*index].mend)(body, refusal);
        }
    }

    /// Gives the body to send in place of one that was refused, if the refusal shows a new quirk.
    pub(super) fn learn(&mut self, refused: &Value, error: &ModelError) -> Option<Value> {
        use ModelErrorKind::{ContextOverflow, RefusedCredential, Transient};

        if matches!(error.kind, ContextOverflow | RefusedCredential | Transient) {
            return None;
        }
        let refusal = error.message.to_lowercase();
        for (index, quirk) in QUIRKS.iter().enumerate() {
            let is_known = self.0.iter().any(|(known, _)| *known == index);
            if is_known || !quirk.phrases.iter().any(|phrase| refusal.contains(phrase)) {
                continue;
            }
            let mut mended = refused.clone();
            (quirk.mend)(&mut mended, &refusal);
            if mended != *refused {
                self.0.push((index, refusal));
                return Some(mended);
            }
        }
        None
    }
}

fn think_on_a_budget(body: &mut Value, _: &str) {
    if body["thinking"]["type"] != "adaptive" {
        return;
    }
    let wanted = match text(&body["output_config"]["effort"]) {
        "low" => 2048,
        "medium" => 6144,
        "high" => 12_000,
        _ => 32_000,
    };
    remove(body, "output_config");
    body["thinking"] = json!({ "type": "enabled", "budget_tokens": wanted });
    fit_budget(body);
}

/// The budget counts towards `max_tokens`, and must leave room for the answer.
fn fit_budget(body: &mut Value) {
    let wanted = body["thinking"]["budget_tokens"].as_u64();
    let Some((wanted, max_tokens)) = wanted.zip(body["max_tokens"].as_u64()) else {
        return;
    };
    let budget = wanted.min(max_tokens / 4 * 3).max(MIN_THINKING_TOKENS);
    body["thinking"]["budget_tokens"] = budget.into();
    if max_tokens <= budget {
        body["max_tokens"] = (max_tokens + budget).into();
    }
}

fn think_as_little_as_it_can(body: &mut Value, refusal: &str) {
    let least = ["minimal", "low"].into_iter().find(|level| {
        let mut words = refusal.split(|letter: char| !letter.is_alphabetic());
        words.any(|word| word == *level)
    });
    for (key, pointer, off) in [
        ("thinking", "/thinking/type", "disabled"),
        ("reasoning_effort", "/reasoning_effort", "none"),
        ("reasoning", "/reasoning/effort", "none"),
    ] {
        match (body.pointer_mut(pointer), least) {
            (Some(level), Some(least)) if *level == off && off == "none" => *level = least.into(),
            (Some(level), _) if *level == off => remove(body, key),
            _ => {}
        }
    }
}

/// The refusal reads `max_tokens: 16000 > 8192, which is the maximum…`.
fn lower_max_tokens(body: &mut Value, refusal: &str) {
    let after_sign = refusal.split_once("> ").map(|(_, rest)| rest);
    let limit = after_sign.and_then(|rest| rest.split(',').next()?.parse::<u64>().ok());
    if let Some((limit, asked)) = limit.zip(body["max_tokens"].as_u64()) {
        body["max_tokens"] = limit.min(asked).into();
        fit_budget(body);
    }
}

fn part_results_from_the_user(body: &mut Value, _: &str) {
    let Some(messages) = body.get_mut("messages").and_then(Value::as_array_mut) else {
        return;
    };
    for message in std::mem::take(messages) {
        if message["role"] == "user" && messages.last().is_some_and(|last| last["role"] == "tool") {
            messages.push(json!({ "role": "assistant", "content": "I have the results." }));
        }
        messages.push(message);
    }
}

fn shorten_call_ids(body: &mut Value, _: &str) {
    let shorten = |id: &mut Value| {
        let digest = Sha256::digest(text(id));
        let letters = digest
            .iter()
            .take(9)
            .map(|byte| char::from(b'a' + byte % 26));
        *id = letters.collect::<String>().into();
    };
    for message in items(body, "messages") {
        if let Some(id) = message.get_mut("tool_call_id") {
            shorten(id);
        }
        for id in items(message, "tool_calls").filter_map(|call| call.get_mut("id")) {
            shorten(id);
        }
    }
}

fn give_each_answer_reasoning(body: &mut Value, refusal: &str) {
    for message in items(body, "messages") {
        if refusal.contains("reasoning_content")
            && message["role"] == "assistant"
            && message["reasoning_content"].is_null()
        {
            message["reasoning_content"] = "".into();
        }
    }
}

fn mark_calls_as_unsigned(body: &mut Value, _: &str) {
    let mark = json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
    for message in items(body, "messages") {
        // Only a step's first call is signed.
        if let Some(Value::Object(call)) = items(message, "tool_calls").next() {
            call.entry("extra_content").or_insert_with(|| mark.clone());
        }
    }
}

fn items<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let list = object.get_mut(key).and_then(Value::as_array_mut);
    list.into_iter().flatten()
}

fn remove(body: &mut Value, key: &str) {
    if let Some(body) = body.as_object_mut() {
        body.remove(key);
    }
}
