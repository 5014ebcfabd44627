// The values that a reviewer can take for a field with a number key.

// Each keeps its `index` among the server's offers. The value that the field has is no offer.
export const numberedOffers = (field) =>
  field.offers.map((offer, index) => ({ ...offer, index })).filter(({ source, value_json }) => {
    // A long list comes cut short, so its text can't be compared.
    if (value_json.endsWith("…")) return true;
    return value_json !== field.value_json && (source !== "extracted" || field.changed || field.editor.type === "list");
  }).slice(0, 9);
