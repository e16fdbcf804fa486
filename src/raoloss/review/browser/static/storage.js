// The browser's storage, which outlives the tab and the server. Where it is blocked, a stand-in lasts as long as the tab.

function usableStorage() {
  try {
    localStorage.setItem("raoloss", "");
    return localStorage;
  } catch {
    return null;
  }
}

const usable = usableStorage();
export const isLasting = Boolean(usable);
export const storage = usable ?? {};
