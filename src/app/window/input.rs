//! Turns winit's key events into the names that the table of keys uses.

use winit::event::{ElementState, KeyEvent};
use winit::keyboard::{Key, ModifiersState, NamedKey};

use crate::app::action::Action;
use crate::app::keys;

/// What a key event does. Space shows the original only while it is down.
pub fn action_of(event: &KeyEvent, modifiers: ModifiersState) -> Option<Action> {
    let action = keys::action_of(&chord(&event.logical_key, modifiers)?)?;
    match (event.state, action) {
        (ElementState::Released, Action::Peek(_)) => Some(Action::Peek(false)),
        (ElementState::Released, _) => None,
        (ElementState::Pressed, action) => Some(action),
    }
}

fn chord(key: &Key, modifiers: ModifiersState) -> Option<String> {
    let command = if cfg!(target_os = "macos") { modifiers.super_key() } else { modifiers.control_key() };
    let (name, shifted) = match key {
        // Shift is part of typing `{` or `?`, and with Caps Lock of typing a letter, so only a command tells it apart.
        Key::Character(text) => (text.to_uppercase(), command && text.chars().all(char::is_alphabetic)),
        Key::Named(NamedKey::Tab) if modifiers.alt_key() => return None,
        Key::Named(NamedKey::PageUp) => ("PgUp".into(), true),
        Key::Named(NamedKey::PageDown) => ("PgDn".into(), true),
        Key::Named(NamedKey::Space) => ("Space".into(), false),
        Key::Named(named) => (format!("{named:?}").replace("Arrow", ""), true),
        _ => return None,
    };
    Some(format!(
        "{}{}{name}",
        if command { "Ctrl+" } else { "" },
        if shifted && modifiers.shift_key() { "Shift+" } else { "" }
    ))
}
