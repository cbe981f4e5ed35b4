channels:
  partners:
    batch_size: 50
    sink:
      type: webhook
      url: https://partner.example/hooks
      secret: ${PARTNER_SECRET:whsec_ZXhhbXBsZQ==}
