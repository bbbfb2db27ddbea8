//! What can be reached along edges.

/// Keeps the order of insertion, and numbers its members by it.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

/// The roots and all that `next` leads to from them, breadth first.
pub fn reach<T: Copy + Eq + std::hash::Hash, Next: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> Next,
) -> Set<T> {
    let (mut found, mut done) = (Set::from_iter(roots), 0);
    while let Some(&item) = found.get_index(done) {
        next(item).into_iter().for_each(|item| _ = found.insert(item));
        done += 1;
    }
    found
}
