// Grades the answers typed in the quiz.

// Accepts `expected` rounded to at least two significant digits or two decimals. An answer that
// is displayed rounded also has a 1% tolerance, because the student works from rounded operands.
function isCorrectAnswer(text, expected) {
  const error = Math.abs(parseNumber(text) - expected);
  const relativeTolerance = hasShortExactForm(expected, 3) ? 1e-12 : 0.01;
  if (error <= relativeTolerance * Math.abs(expected)) return true;

  const [mantissa, exponent = 0] = text.toLowerCase().replace(",", ".").trim().split("e");
  const digits = mantissa.replace(/\D/g, "").replace(/^0+/, "");
  // The last zeros of an integer only fill places: 1400 is 1369 to two significant digits.
  const digitCount = mantissa.includes(".")
    ? digits.length
    : Math.max(digits.replace(/0+$/, "").length, Math.min(digits.length, 2));
  const fillerCount = digits.length - digitCount;
  const decimalCount = (mantissa.split(".")[1] ?? "").length - Number(exponent) - fillerCount;
  const isPreciseEnough = digitCount >= 2 || (digitCount === 1 && decimalCount >= 2);
  return isPreciseEnough && error <= 0.5001 * 10 ** -decimalCount;
}
