//! Desktop notifications over D-Bus, and the clicks on them.

use std::collections::HashMap;
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use zbus::export::futures_core::Stream;
use zbus::{Connection, DynamicType, Message, MessageStream, Variant};

use super::Ping;
use super::route::{escape_markup, swap_sent};
use crate::sessions::{Board, navigate, target};
use crate::sys::{self, child, log, notes, process};
use crate::tmux::Place;

const SERVICE: &str = "org.freedesktop.Notifications";
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Banner {
    id: u32,
    /// The bus and the server that gave the id. A later server may give it to another program's banner.
    issuer: String,
    place: Option<Place>,
    far_target: Option<String>,
}

type Banners = HashMap<String, Banner>;

/// One connection for the whole process, since each has a thread that listens for clicks.
fn bus() -> Result<Connection> {
    static BUS: Mutex<Option<Connection>> = Mutex::new(None);
    let mut known = BUS.lock();
    let open = known.take().filter(|bus| !bus.is_closed());
    Ok(known.insert(open.map_or_else(connect, Ok).context("no session bus")?).clone())
}

fn call(method: &str, body: &(impl Serialize + DynamicType)) -> Result<Message> {
    let path = "/org/freedesktop/Notifications";
    zbus::block_on(bus()?.call_method(Some(SERVICE), path, Some(SERVICE), method, body))
        .context("no notification server")
}

/// Who serves notifications now, and what it can do.
pub fn server() -> Result<(String, Vec<String>)> {
    let answer = call("GetCapabilities", &())?;
    Ok((issuer(&bus()?, &answer), answer.body().deserialize()?))
}

pub fn show(ping: &Ping, sound: bool) -> Result<()> {
    let (issuer, abilities) = server()?;
    let can = |ability| abilities.iter().any(|known| known == ability);
    let replaced = notes::current::<Banners>("desktop").remove(&ping.tag);
    let replaces = replaced.filter(|banner| banner.issuer == issuer).map_or(0, |banner| banner.id);
    let body = if can("body-markup") { escape_markup(&ping.body()) } else { ping.body() };
    let actions: &[&str] = if ping.screens.place.is_some() || ping.screens.far_target.is_some() {
        &["default", "Go to the pane"]
    } else {
        &[]
    };
    let sound_name = if ping.kind.is_urgent() { "message-new-instant" } else { "complete" };
    let hint =
        if sound { ("sound-name", sound_name.into()) } else { ("suppress-sound", true.into()) };
    let hints = HashMap::from([hint, ("urgency", Variant::from(1u8))]);

    let request =
        ("claude-state", replaces, "utilities-terminal", &ping.title, body, actions, hints, -1);
    let id = call("Notify", &request)?.body().deserialize()?;
    if sound && !can("sound") && which::which("canberra-gtk-play").is_ok() {
        let play = ["canberra-gtk-play", "-i", sound_name];
        sys::spawn(move || child::run_words(&play, TIMEOUT));
    }
    let banner = Banner {
        id,
        issuer,
        place: ping.screens.place.clone(),
        far_target: ping.screens.far_target.clone(),
    };
    swap_sent("desktop", &ping.tag, Some(banner)).map(drop)
}

pub fn close(tag: &str) -> Result<()> {
    let Some(banner) = swap_sent::<Banner>("desktop", tag, None)? else { return Ok(()) };
    if server()?.0 == banner.issuer {
        call("CloseNotification", &(banner.id,))?;
    }
    Ok(())
}

fn issuer(bus: &Connection, message: &Message) -> String {
    let sender = message.header().sender().map(ToString::to_string);
    format!("{} {}", bus.server_guid(), sender.unwrap_or_default())
}

/// Also starts listening for clicks, for as long as the bus lasts.
fn connect() -> zbus::Result<Connection> {
    let bus = zbus::block_on(zbus::connection::Builder::session().method_timeout(TIMEOUT).build())?;
    let rule = format!("type='signal',interface='{SERVICE}',member='ActionInvoked'");
    let mut clicks = zbus::block_on(MessageStream::for_match_rule(rule.as_str(), &bus, None))?;
    let listening = bus.clone();
    sys::spawn(move || {
        while let Some(Ok(click)) =
            zbus::block_on(std::future::poll_fn(|context| Pin::new(&mut clicks).poll_next(context)))
        {
            let Ok((id, _action)) = click.body().deserialize::<(u32, String)>() else { continue };
            let issuer = issuer(&listening, &click);
            let mut banners = notes::current::<Banners>("desktop").into_values();
            let banner = banners.find(|banner| banner.id == id && banner.issuer == issuer);
            banner.map(|banner| log::failure(go_and_raise(banner)));
        }
    });
    Ok(bus)
}

/// X11 terminals name their window in `WINDOWID`. Wayland lets no other program raise one.
fn go_and_raise(banner: Banner) -> Result<()> {
    let client = match (banner.place, banner.far_target) {
        (Some(place), _) => navigate::show(&place)?,
        (None, Some(far)) => {
            let board = Board::look();
            let caller = board.last_used_client().context("no client is attached")?;
            navigate::go(&board, &target::find(&board, &far)?, Some(caller))?;
            caller.1.clone()
        }
        (None, None) => return Ok(()),
    };
    if let Some(window) = process::variable(client.pid, "WINDOWID") {
        child::run_words(&["xdotool", "windowactivate", &window], TIMEOUT)
            .or_else(|_| child::run_words(&["wmctrl", "-i", "-a", &window], TIMEOUT))
            .ok();
    }
    Ok(())
}
