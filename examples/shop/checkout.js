const express = require("express");
const { stock, payments } = require("./services");

const router = express.Router();

router.post("/checkout", async (req, res) => {
  const { items, total } = req.session.cart;
  items.forEach(async (item) => {
    await stock.reserve(item.sku, item.quantity);
  });
  await payments.charge(req.session.customerId, total);
  res.redirect("/thanks");
});

router.get("/thanks", (req, res) => {
  res.send(`<h1>Thank you, ${req.query.name}</h1>`);
});

module.exports = router;
