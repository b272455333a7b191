/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The EEPROM in the plug of an Ethernet cable: a passive copper QSFP28, laid out as in SFF-8636. */

#include <string.h>

#include "device/module.h"

enum {
	IDENTIFIER_QSFP28 = 0x11,
	REVISION_2_5 = 0x07,
	STATUS_FLAT_MEMORY = 1 << 2,
	CONNECTOR_NONE = 0x23,
	COMPLIANCE_40GBASE_CR4 = 1 << 3,
	COMPLIANCE_EXTENDED = 1 << 7,
	EXTENDED_100GBASE_CR4 = 0x0b,
	TECHNOLOGY_PASSIVE_COPPER = 0xa0,
};

#if __has_attribute(nonstring)
#define UNTERMINATED __attribute__((nonstring))
#else
#define UNTERMINATED
#endif

struct eeprom {
	uint8_t identifier;
	uint8_t revision;
	uint8_t status;
	uint8_t monitors[125];
	struct {
		uint8_t identifier;
		uint8_t power_class;
		uint8_t connector;
		uint8_t compliance[8];
		uint8_t encoding_to_fibre_lengths[7];
		uint8_t copper_metres;
		uint8_t technology;
		char vendor[16] UNTERMINATED;
		uint8_t infiniband_rates;
		uint8_t vendor_oui[3];
		char part_number[16] UNTERMINATED;
		char part_revision[2] UNTERMINATED;
		uint8_t attenuation_to_temperature[5];
		uint8_t checksum;
	} base;
	struct {
		uint8_t compliance;
		uint8_t options[3];
		char serial_number[16] UNTERMINATED;
		char date[8] UNTERMINATED;
		uint8_t monitoring[3];
		uint8_t checksum;
	} extended;
	uint8_t unused[MODULE_EEPROM_BYTES - 224];
};

_Static_assert(sizeof(struct eeprom) == MODULE_EEPROM_BYTES, "EEPROM size");

static uint8_t
sum(const void *bytes, size_t size)
{
	uint8_t total = 0;

	while (size-- > 0)
		total += ((const uint8_t *)bytes)[size];
	return total;
}

static void
fill(const struct lab_device *device, struct eeprom *eeprom)
{
	int index = lab_device_index(device);

	*eeprom = (struct eeprom){
		.identifier = IDENTIFIER_QSFP28,
		.revision = REVISION_2_5,
		.status = STATUS_FLAT_MEMORY,
		.base.identifier = IDENTIFIER_QSFP28,
		.base.connector = CONNECTOR_NONE,
		.base.compliance = {COMPLIANCE_EXTENDED | COMPLIANCE_40GBASE_CR4},
		.base.copper_metres = 1,
		.base.technology = TECHNOLOGY_PASSIVE_COPPER,
		.base.vendor = "ibex-sim        ",
		.base.part_number = "CABLE-1M        ",
		.base.part_revision = "A1",
		.extended.compliance = EXTENDED_100GBASE_CR4,
		.extended.serial_number = "0               ",
		.extended.date = "260101  ",
	};
	/* Both ends of a cable have the same serial number. */
	eeprom->extended.serial_number[0] += index < device->peer ? index : device->peer;
	eeprom->base.checksum = sum(&eeprom->base, sizeof(eeprom->base));
	eeprom->extended.checksum = sum(&eeprom->extended, sizeof(eeprom->extended));
}

void
module_read_eeprom(const struct lab_device *device, uint32_t offset, uint32_t length, void *data)
{
	struct eeprom eeprom;

	fill(device, &eeprom);
	memcpy(data, (const uint8_t *)&eeprom + offset, length);
}
