//! Notices, over the bottom of the picture.

use egui::{Align2, Area, Frame, Id, Label, Margin, Order, Rect, Stroke, Ui, vec2};

use super::widgets::{Icon, icon};
use crate::app::action::{Action, Notice};
use crate::app::controller::App;
use crate::app::theme;

pub fn show(ui: &Ui, picture: Rect, app: &App, actions: &mut Vec<Action>) {
    let mut bottom = picture.center_bottom() - vec2(0.0, 14.0);
    for (notice, left) in app.notices.current().collect::<Vec<_>>().into_iter().rev() {
        left.into_iter().for_each(|left| ui.ctx().request_repaint_after(left));
        let (text, color) = match notice {
            Notice::Done(text) => (text, theme::GOOD),
            Notice::Warning(text) => (text, theme::WARNING),
            Notice::Error(text) => (text, theme::ERROR),
        };
        let frame = Frame::new()
            .fill(theme::CARD)
            .stroke(Stroke::new(1.0, color))
            .corner_radius(6)
            .inner_margin(Margin::symmetric(10, 6));
        let width = (picture.width() - 90.0).clamp(80.0, 560.0);
        let galley = ui.painter().layout(text.clone(), egui::TextStyle::Body.resolve(ui.style()), theme::TEXT, width);
        let contents = |ui: &mut Ui| {
            ui.add(Label::new(galley));
            if icon(ui, Icon::Close, "Dismiss").clicked() {
                actions.push(Action::Dismiss(notice.clone()));
            }
        };
        let area = Area::new(Id::unique(text))
            .order(Order::Foreground)
            .fade_in(false)
            .pivot(Align2::CENTER_BOTTOM)
            .fixed_pos(bottom);
        bottom.y -= area.show(ui.ctx(), |ui| frame.show(ui, |ui| ui.horizontal(contents))).response.rect.height() + 6.0;
    }
}
