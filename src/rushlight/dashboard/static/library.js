// Load Plotly: at once if the first page has charts, and otherwise with the first chart.
// This imports nothing, so that it runs while the other modules are still being fetched.

let loading;

export function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject();
    };
    document.head.append(Object.assign(document.createElement("script"), { src: "static/plotly.js", onload, onerror }));
  });
  return loading;
}

if (!/\/(runs|findings|activations)$/.test(location.pathname)) loadPlotly().catch(() => {});
