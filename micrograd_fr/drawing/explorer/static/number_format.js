// A port of _utils/number_format.py, for the partial sums that depend on which groups are
// expanded. A browser test compares the two.

const MAX_DIGITS = 17;

// Equivalent to Python's "g" format, or to "#g" if `keepZeros` is true.
function formatGeneral(x, digits, keepZeros = false) {
  const [mantissa, exponent] = x.toExponential(digits - 1).split("e");
  const trimZeros = (text) =>
    keepZeros || !text.includes(".") ? text : text.replace(/\.?0+$/, "");
  if (exponent >= -4 && exponent < digits) return trimZeros(x.toFixed(digits - 1 - exponent));
  return `${trimZeros(mantissa)}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
}

// Returns whether `digits` + 3 significant digits represent `x`, ignoring rounding error.
function hasShortExactForm(x, digits) {
  if (x !== 0 && Math.abs(x) < 1e-300) return false;
  const rounded = Number(x.toPrecision(digits + 3));
  return rounded === x || rounded === Number(x.toPrecision(15));
}

function formatMagnitude(magnitude, digits) {
  if (Number.isNaN(magnitude)) return "nan";
  if (magnitude === Infinity) return "inf";
  const isExact = hasShortExactForm(magnitude, digits);
  const text = formatGeneral(magnitude, isExact ? digits + 3 : digits);
  const maxWithoutExponent = Number.isInteger(magnitude) ? 1e15 : 1e9;
  if (text.includes("e+") && magnitude < maxWithoutExponent) return magnitude.toFixed(0);
  if (!isExact && /^\d+$/.test(text)) return formatGeneral(magnitude, digits, true);
  return text;
}

function formatNumber(x, digits = data.digits, signed = false) {
  const text = formatMagnitude(Math.abs(x), digits);
  if (x < 0) return `−${text}`;
  return signed && x > 0 ? `+${text}` : text;
}

function formatOperand(x, digits) {
  const text = formatNumber(x, digits);
  return x < 0 ? `(${text})` : text;
}

// Accepts a decimal comma and typographic minus signs. Returns NaN for any other text.
function parseNumber(text) {
  const normalized = text.replace(/\s/g, "").replace(/[−–]/g, "-").replace(",", ".");
  return normalized ? Number(normalized) : NaN;
}

const roundAsDisplayed = (x, digits) => parseNumber(formatNumber(x, digits));

// Returns how many digits the displayed `operands` need for `compute` to reproduce `result`.
function countRequiredDigits(compute, operands, result) {
  if (!Number.isFinite(result)) return data.digits;
  const magnitude = Math.abs(result);
  const lastDigitUnit = result ? 10 ** (Math.floor(Math.log10(magnitude)) + 1 - data.digits) : 0;
  const tolerance = 1.001 * (magnitude < 1e9 ? Math.min(lastDigitUnit, 1) : lastDigitUnit);
  for (let digits = data.digits; digits < MAX_DIGITS; digits++) {
    const actual = compute(...operands.map((x) => roundAsDisplayed(x, digits)));
    if (Math.abs(actual - roundAsDisplayed(result)) <= tolerance) return digits;
  }
  return MAX_DIGITS;
}
