// Follows the form: runs the model above on its values, and lights up the path to the leaf.
const form = document.querySelector("form");

function follow() {
    const row = FEATURES.map(() => null);
    for (const control of form.elements) {
        const i = control.dataset.feature;
        row[i] = control.tagName === "SELECT" ? CHOICES[i]?.[control.selectedIndex - 1] : control.value;
    }
    const end = document.getElementById(`node-${leaf(row)}`);
    document.querySelectorAll(".on").forEach((element) => element.classList.remove("on"));
    for (let item = end.closest("li"); item; item = item.parentElement.closest("li")) {
        item.classList.add("on");
    }
    const chance = (100 * Math.max(...predictProba(row))).toFixed(1);
    document.querySelector("output").textContent = `${predict(row)} (${chance}%)`;
    document.querySelector("#answer a").href = `#${end.id}`;
}

form.addEventListener("input", follow);
form.addEventListener("submit", (event) => event.preventDefault());
follow();
