description: A stationary barista arm behind a cafe counter. Every drink and food item goes to the pickup counter as soon as it is made.

types:
  coffee:
    - espresso
    - {name: americano, aliases: [black coffee, long black]}
    - {name: latte, aliases: [caffe latte]}
    - cappuccino
    - flat_white
    - mocha
  tea:
    - {name: english_breakfast, aliases: [breakfast tea, black tea]}
    - earl_grey
    - {name: green, aliases: [sencha]}
    - {name: peppermint, aliases: [mint], description: Caffeine-free.}
  size:
    - {name: small, description: 240 ml.}
    - {name: medium, aliases: [regular], description: 350 ml.}
    - {name: large, description: 470 ml.}
  milk:
    - {name: whole, aliases: [full fat]}
    - {name: skimmed, aliases: [skim, skinny]}
    - oat
    - {name: soy, aliases: [soya]}
  cold_drink:
    - {name: still_water, aliases: [tap water]}
    - {name: sparkling_water, aliases: [soda water]}
    - {name: orange_juice, aliases: [OJ]}
    - lemonade
  food:
    - croissant
    - {name: muffin, aliases: [blueberry muffin]}
    - {name: brownie, description: Contains walnuts.}
    - {name: cookie, aliases: [biscuit]}
    - {name: cheese_toastie, aliases: [toastie, grilled cheese]}

state:
  boiler_temperature: {type: number, units: degC, initial: 93, topic: /machine/boiler_temperature, max_age: 5}
  milk_level: {type: number, units: ml, per: milk, initial: 1500, topic: "/fridge/{member}/level", max_age: 30}
  counter_clear: {type: boolean, initial: true, topic: /counter/clear, max_age: 2}
  wand_clean: {type: boolean, initial: true}

skills:
  - name: make_coffee
    description: Make one coffee. Omit milk and shots for the standard recipe.
    input_schema:
      drink: coffee
      size: {type: size, default: medium}
      milk: optional_milk
      shots: {type: optional_integer, min: 1, max: 4, description: Total espresso shots.}
      sugars: {type: integer, min: 0, max: 5, default: 0}
      decaf: {type: boolean, default: false}
    interface: {type: action, name: /barista/make_coffee}
    preconditions: [boiler_temperature >= 85]
    effects: {wand_clean: false}
    resources: [arm]
    timeout: 150
  - name: make_tea
    description: Brew one cup of tea, with no milk unless one is given.
    input_schema:
      tea: tea
      size: {type: size, default: medium}
      milk: optional_milk
      steep_time: {type: number, units: s, min: 30, max: 420, default: 180}
      water_temperature: {type: number, units: degC, min: 60, max: 98, default: 95}
    interface: {type: action, name: /barista/make_tea}
    resources: [arm]
    timeout: 480
  - name: pour_cold_drink
    description: Pour one cup of a cold drink.
    input_schema:
      drink: cold_drink
      volume: {type: number, units: ml, min: 50, max: 750, default: 300}
      ice: {type: boolean, default: false}
    interface: {type: action, name: /barista/pour}
    resources: [arm]
    timeout: 40
  - name: serve_food
    description: Serve food from the display case, optionally warmed.
    input_schema:
      item: food
      quantity: {type: integer, min: 1, max: 12, default: 1}
      warmed: {type: boolean, default: false}
    interface: {type: action, name: /barista/serve_food}
    resources: [arm]
    timeout: 180
  - name: grind_beans
    description: Grind and bag house beans to take home.
    input_schema:
      weight: {type: number, units: g, min: 50, max: 1000}
      grind: {type: string, enum: [fine, medium, coarse], default: medium}
    interface: {type: action, name: /grinder/bag}
    resources: [arm]
    timeout: 120
  - name: check_stock
    description: Count how many of a food item are in the display case.
    input_schema: {item: food}
    output_schema: {count: {type: integer, min: 0, max: 60}}
    interface: {type: service, name: /display/count}
    timeout: 5
  - name: announce
    description: Say something to the customers through the counter speaker.
    input_schema: {text: string}
    interface: {type: service, name: /speaker/say}
    timeout: 15
  - name: clean_steam_wand
    description: Purge and wipe the steam wand.
    interface: {type: action, name: /barista/clean_wand}
    effects: {wand_clean: true}
    resources: [arm]
    timeout: 45

limits: {max_calls: 40, max_duration: 7200}
