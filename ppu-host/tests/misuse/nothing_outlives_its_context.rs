// Local store goes with its context, and a callback stays after the function that made it has returned.
fn dangling(spe: ppu_host::Context) {
    let local_store = spe.local_store();
    drop(spe);
    let _ = local_store.get::<u8>(0);
}

fn escaping(spe: &ppu_host::Context, keep: std::sync::mpsc::Sender<ppu_host::LocalStore<'static>>) {
    let _ = spe.on_stop(1, move |call| Ok(keep.send(call.local_store)?));
}

fn borrowing(spe: &ppu_host::Context) {
    let mut calls = 0;
    let _ = spe.on_stop(1, |_| Ok(calls += 1));
}

fn main() {}
