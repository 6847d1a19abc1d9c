// Runs the model above on the form's values, and lights up the path to the leaf. Upper-case names are the model's.
function followForm(choices, output) {
    const form = document.querySelector("form");

    function describe(row) {
        if (output === "number") {
            return String(Number(predict(row).toPrecision(7)));
        }
        const label = predict(row);
        return `${label} (${(100 * predictProba(row)[CLASSES.indexOf(label)]).toFixed(1)}%)`;
    }

    function follow() {
        const row = FEATURES.map(() => null);
        for (const control of form.elements) {
            const i = control.dataset.feature;
            row[i] = control.tagName === "SELECT" ? choices[i]?.[control.selectedIndex - 1] : control.value;
        }
        const end = document.getElementById(`node-${leaf(row)}`);
        document.querySelectorAll(".on").forEach((element) => element.classList.remove("on"));
        for (let item = end.closest("li"); item; item = item.parentElement.closest("li")) {
            item.classList.add("on");
        }
        document.querySelector("output").textContent = describe(row);
        document.querySelector("#answer a").href = `#${end.id}`;
    }

    form.addEventListener("input", follow);
    form.addEventListener("submit", (event) => event.preventDefault());
    follow();
}
