// qsim touches a live page every few seconds, even when it has nothing new to say.
const touched = new Date(document.lastModified);
if (Date.now() - touched > 15000) {
  document.getElementById("live").textContent = "qsim has not been heard from since " + touched.toLocaleString() +
    ". It no longer follows the learner here, and the command qsim resume goes on.";
}

const folds = [...document.querySelectorAll("details")];
const nameOf = fold => fold.firstElementChild.textContent + folds.indexOf(fold);
for (const fold of folds) {
  fold.open = history.state?.[nameOf(fold)] ?? fold.open;
}
setTimeout(() => {
  history.replaceState(Object.fromEntries(folds.map(fold => [nameOf(fold), fold.open])), "");
  location.reload();
}, 2000);
